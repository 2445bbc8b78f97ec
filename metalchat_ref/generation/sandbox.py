"""Jinja as chat templates expect it, which is as transformers sets it up, with limits: a template is a download."""

import inspect
import io
import json
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from datetime import datetime
from functools import wraps
from typing import Any, NoReturn

from jinja2 import TemplateSyntaxError, nodes, pass_context
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from metalchat_ref.errors import InputError

MAX_SOURCE = 200_000  # characters
MAX_SIZE = 50_000_000  # of the prompt, of a variable, and of what one operation could make
MAX_SECONDS = 5  # of CPU time
# The operators, filters and methods that can make far more than they are given. They are checked before they run.
FORMATTING = {"%", "format", "format_map"}
PADDING = {"center", "ljust", "rjust", "zfill", "expandtabs", "indent", "batch", "slice", "round", "to_bytes"}
REPEATING = {"*", "join", "replace", "translate", "wordwrap"}
GROWING = FORMATTING | PADDING | REPEATING


class Generation(Extension):
    """`{% generation %}` marks the assistant's words for training, and changes no text."""

    tags = {"generation"}

    def parse(self, parser: Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["*", "%", "**"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            raise InputError("it may not use **")
        return guarded(operator, self.binop_table[operator])(left, right)

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        check_time(context)
        method = inspect.unwrap(function)  # Jinja has put a wrapper of its own round str.format
        if hasattr(method, "__self__") and method.__name__ in GROWING:
            function = guarded(method.__name__, function, method.__self__)
        return super().call(context, function, *arguments, **keywords)


def guarded(name: str, function: Callable, *owner: Any) -> Callable:
    """`function`, which is one of `GROWING`, behind a check of its arguments. A method's first is its `owner`."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        listed = [list(value) if isinstance(value, Iterator) else value for value in arguments]
        values = [*owner, *listed, *keywords.values()]
        if name not in FORMATTING:
            check_product(*values)
        elif isinstance(values[0], str):
            check_size(sum(int(width) for width in re.findall(r"\d+", values[0])))
        return function(*listed, **keywords)

    return call


def check_product(*values: Any) -> None:
    """At worst, the result is the two largest values multiplied. Text and lists count as long as they print."""
    sizes = [abs(value) for value in values if isinstance(value, int)]
    sizes += [len(str(value)) for value in values if isinstance(value, Sized)]
    check_size(math.prod(sorted(filter(None, sizes))[-2:]))


def check_size(size: float) -> None:
    if size > MAX_SIZE:
        raise InputError(f"it asked for something larger than {MAX_SIZE:,}")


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
    check_product(str(value), indent, separators)
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def raise_exception(message: str) -> NoReturn:
    raise InputError(message)


SANDBOX = Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, Generation])
SANDBOX.filters.update(tojson=tojson, in_time=in_time, in_size=in_size)
SANDBOX.filters.update({name: guarded(name, SANDBOX.filters[name]) for name in GROWING & SANDBOX.filters.keys()})
del SANDBOX.globals["lipsum"]  # filler text, of any length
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
