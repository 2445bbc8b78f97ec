"""Jinja as chat templates expect it, which is as transformers sets it up. `chat.py` is its only user."""

import json
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from metalchat_ref import sandbox
from metalchat_ref.errors import InputError

MAX_SOURCE = 200_000  # characters


class Generation(Extension):
    """`{% generation %}` marks the assistant's words for training, and changes no text."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def tojson(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Jinja's own is for web pages: it escapes "<" and "é", and sorts keys. Models were trained on plain JSON."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def raise_exception(message: str) -> NoReturn:
    raise InputError(message)


class Dialect(sandbox.Sandbox, ImmutableSandboxedEnvironment):
    """A chat template may not change the messages."""


DIALECT = Dialect({"tojson": tojson}, trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, Generation])
DIALECT.globals.update(raise_exception=raise_exception, strftime_now=lambda format: datetime.now().strftime(format))


class Template:
    def __init__(self, source: str) -> None:
        if len(source) > MAX_SOURCE:
            raise InputError(f"the chat template is longer than {MAX_SOURCE:,} characters")
        try:
            self.compiled = DIALECT.load(source, self._note_names)
        except TemplateSyntaxError as error:
            raise InputError(f"the chat template, line {error.lineno}: {error.message}") from None

    def _note_names(self, tree: nodes.Template) -> nodes.Template:
        self.names = {name.name for name in tree.find_all(nodes.Name)}
        return tree

    def render(self, values: dict[str, Any]) -> str:
        try:
            return sandbox.render(self.compiled, values)
        except Exception as error:
            raise InputError(f"the chat template refused these messages: {error}") from None
