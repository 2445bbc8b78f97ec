"""Mustache for prompts, not pages: nothing is HTML-escaped, values print as JSON, and no file is ever read."""

import json
from typing import Any

import pystache
from pystache.parser import ParsingError

from metalchat_ref.errors import InputError


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def render(template: str, variables: Any) -> str:
    if "{{" not in template:
        return template
    renderer = pystache.Renderer(escape=str, partials={})
    renderer.str_coerce = as_text
    try:
        if template.rfind("{{") > template.rfind("}}") and "{{=" not in template:  # pystache would search for minutes
            raise ParsingError("a {{ is never closed")
        # Unless asked to complain, pystache drops all the text before a section that is never closed.
        return renderer.render(pystache.parse(template, raise_on_mismatch=True), variables)
    except (ParsingError, IndexError, RecursionError) as error:  # IndexError: {{=x=}} names one delimiter
        raise InputError(f"the message {template[:40]!r} is not valid mustache: {error}") from None
