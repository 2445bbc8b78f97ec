"""Jinja as chat templates expect it, which is as transformers sets it up, with limits: a template is a download."""

import io
import json
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateSyntaxError, nodes, pass_context
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from metalchat_ref.errors import InputError

MAX_SOURCE = 200_000  # characters
MAX_SIZE = 50_000_000  # of the prompt, of a variable, and of a product
MAX_SECONDS = 5  # of CPU time


class Generation(Extension):
    """`{% generation %}` marks the assistant's words for training, and changes no text."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "**"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        sizes = [abs(side) if isinstance(side, int | float) else len(side) for side in (left, right)]
        if operator == "**":
            raise InputError("it may not use **")
        check_size(sizes[0] * sizes[1])
        return left * right

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        check_time(context)
        return super().call(context, function, *arguments, **keywords)


def check_size(size: float) -> None:
    if size > MAX_SIZE:
        raise InputError(f"it made something larger than {MAX_SIZE:,}")


def in_size(value: Any) -> Any:
    if isinstance(value, str | list | tuple):
        check_size(len(value))
    return value


def check_time(context: Context) -> None:
    if time.thread_time() > context["_deadline"]:
        raise InputError(f"it ran for more than {MAX_SECONDS} seconds")


@pass_context
def in_time(context: Context, items: Iterable) -> Iterator:
    for item in items:
        check_time(context)
        yield item


def tojson(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Jinja's own is for web pages: it escapes "<" and "é", and sorts keys. Models were trained on plain JSON."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def raise_exception(message: str) -> NoReturn:
    raise InputError(message)


SANDBOX = Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, Generation])
SANDBOX.filters.update(tojson=tojson, in_time=in_time, in_size=in_size)
SANDBOX.globals.update(raise_exception=raise_exception, strftime_now=lambda format: datetime.now().strftime(format))


class Template:
    def __init__(self, source: str) -> None:
        if len(source) > MAX_SOURCE:
            raise InputError(f"the chat template is longer than {MAX_SOURCE:,} characters")
        try:
            tree = SANDBOX.parse(source)
            for loop in list(tree.find_all(nodes.For)):
                loop.iter = nodes.Filter(loop.iter, "in_time", [], [], None, None, lineno=loop.lineno)
            for assignment in list(tree.find_all(nodes.Assign)):
                assignment.node = nodes.Filter(assignment.node, "in_size", [], [], None, None, lineno=assignment.lineno)
            self.names = {name.name for name in tree.find_all(nodes.Name)}
            self.compiled = SANDBOX.from_string(tree)
        except TemplateSyntaxError as error:
            raise InputError(f"the chat template, line {error.lineno}: {error.message}") from None
        except (RecursionError, SyntaxError):  # Python's own limits, since Jinja compiles to Python
            raise InputError("the chat template is nested too deeply") from None

    def render(self, values: dict[str, Any]) -> str:
        text = io.StringIO()
        try:
            for piece in self.compiled.generate(values, _deadline=time.thread_time() + MAX_SECONDS):
                text.write(piece)
                check_size(text.tell())
        except Exception as error:  # a template is a program, and can fail in any way
            raise InputError(f"the chat template refused these messages: {error}") from None
        return text.getvalue()
