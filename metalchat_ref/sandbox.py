"""Jinja with limits on time and size, since chat templates and task files are downloads.

Jinja's own sandbox keeps a template from files and from Python's internals. This one also stops a template that runs
away: it reads the clock at each call and each turn of a loop, and checks the length of what the template builds.
What could fill the memory in one step, such as `center(10**10)`, is checked before it runs.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from io import StringIO
from types import BuiltinMethodType, GeneratorType, MethodType
from typing import Any

from jinja2 import Template, TemplateSyntaxError, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from metalchat_ref.errors import InputError

MAX_SECONDS = 5  # of CPU time
MAX_SIZE = 50_000_000  # characters, or entries of a list
MAX_BITS = 1_000_000  # of a whole number
DEADLINE = "the deadline"  # a variable that no template can name

# The filters and methods that can make far more than they are given.
TAKE_A_WIDTH = {"center", "ljust", "rjust", "zfill", "to_bytes", "batch", "slice", "tojson"}
GROWING = TAKE_A_WIDTH | {"indent", "expandtabs", "replace", "join", "round", "format", "format_map"}
FORMAT_SPEC = re.compile(r"%(?:\(\w*\))?([-+ #\d.*]*)|\{[\w.\[\]!]*:([^}]*)")  # as in %8.3f and {:8.3f}


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def __init__(self, filters: Mapping[str, Callable], **settings: Any) -> None:
        super().__init__(**settings)
        self.filters.update(filters, timed=timed, measured=measured)
        for name in GROWING & self.filters.keys():
            self.filters[name] = checked(name, self.filters[name])
        del self.globals["lipsum"]  # filler text, of any length

    def load(self, source: str, rewrite: Callable[[nodes.Template], nodes.Node] = lambda tree: tree) -> Template:
        """Compile a template for `render`, or raise a TemplateSyntaxError."""
        try:
            template = self.from_string(Limits().visit(rewrite(self.parse(source))))
        except (RecursionError, SyntaxError, MemoryError):  # Python's own limits, since Jinja compiles to Python
            raise TemplateSyntaxError("the template is nested too deeply", 1) from None
        except ValueError as error:  # a number of too many digits
            raise TemplateSyntaxError(str(error), 1) from None
        template.globals = dict(template.globals)  # copying Jinja's ChainMap would be a third of a short rendering
        return template

    def call(self, context: Context, function: Any, /, *arguments: object, **keywords: object) -> Any:
        check_time(context)
        method = getattr(function, "__wrapped__", function)  # Jinja wraps `str.format`
        if isinstance(method, BuiltinMethodType | MethodType) and method.__name__ in GROWING:
            arguments = unrolled(arguments)
            check_growth(method.__name__, [method.__self__, *arguments, *keywords.values()])
        return measured(super().call(context, function, *arguments, **keywords))

    def call_binop(self, context: Context, operator: str, left: object, right: object) -> object:
        """One `%`, `*` or `**` can fill the memory or take hours, so these are checked before they run."""
        match operator, left, right:
            case "%", str(), _:
                check_growth("format", [left, *(right if isinstance(right, tuple) else [right])])
            case "*", int(a), int(b):
                check_size(a.bit_length() + b.bit_length(), MAX_BITS)
            case "**", int(base), int(power):
                check_size((abs(base).bit_length() - 1) * max(power, 0), MAX_BITS)
            case "*", str() | list() | tuple() as items, int(times):
                check_size(times * len(str(items)), MAX_SIZE)
            case "*", int(times), str() | list() | tuple() as items:
                check_size(times * len(str(items)), MAX_SIZE)
        return measured(super().call_binop(context, operator, left, right))


def render(template: Template, variables: Mapping[str, object]) -> str:
    """A template is a program, and can raise anything."""
    text = StringIO(newline="")
    for part in template.generate({**variables, DEADLINE: time.thread_time() + MAX_SECONDS}):
        text.write(part)
        check_size(text.tell(), MAX_SIZE)
    return text.getvalue()


class Limits(NodeTransformer):
    """Rewrites a template, so that its loops are `timed`, and what its filters and its `~` make is `measured`."""

    def visit(self, node: nodes.Node, *args: object, **kwargs: object) -> Any:
        self.generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = filtered(node.iter, "timed")
        return filtered(node, "measured") if isinstance(node, nodes.Filter | nodes.Concat) else node


def filtered(node: nodes.Node, name: str) -> nodes.Filter:
    """The expression `node | name`."""
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


@pass_context
def timed(context: Context, items: Iterable[object]) -> Iterator[object]:
    for item in items:
        check_time(context)
        yield item


def measured(value: object) -> object:
    if isinstance(value, str | list | tuple):
        check_size(len(value), MAX_SIZE)
    return value


def checked(name: str, function: Callable) -> Callable:
    """The filter, with `check_growth` before it."""
    first = 1 if hasattr(function, "jinja_pass_arg") else 0  # Jinja passes some filters their context

    @wraps(function)
    def check_and_run(*arguments: object, **keywords: object) -> object:
        arguments = unrolled(arguments)
        check_growth(name, [*arguments[first:], *keywords.values()])
        return function(*arguments, **keywords)

    return check_and_run


def unrolled(arguments: Iterable[object]) -> tuple:
    """With a list for each generator, such as `map` gives, so that it can be both measured and used."""
    return tuple(list(each) if isinstance(each, GeneratorType) else each for each in arguments)


def check_growth(name: str, arguments: Sequence[object]) -> None:
    """Refuse a call by roughly what it would add to its first argument."""
    width = max((abs(each) for each in arguments[1:] if isinstance(each, int)), default=0)
    match name, *arguments:
        case "round", *_:
            check_size(3 * width, MAX_BITS)  # it raises 10 to that power
        case "indent", str(text), str(indent), *_:
            check_size((1 + text.count("\n")) * len(indent), MAX_SIZE)
        case "indent" | "expandtabs", str(text), *_:
            check_size((1 + text.count("\n" if name == "indent" else "\t")) * width, MAX_SIZE)
        case "replace", str(text), str(old), str(new), *_:
            check_size(text.count(old) * len(new), MAX_SIZE)
        case ("join", str(between), Sequence() as items) | ("join", Sequence() as items, str(between), *_):
            check_size(sum(len(between) + len(str(item)) for item in items), MAX_SIZE)
        case "format" | "format_map", str(text), *_:
            specs = " ".join(map("".join, FORMAT_SPEC.findall(text)))
            widths = sum(map(int, re.findall(r"\d+", specs)))
            check_size(widths + width * (specs.count("*") + specs.count("{")), MAX_SIZE)
        case _ if name in TAKE_A_WIDTH:
            check_size(width, MAX_SIZE)


def check_time(context: Context) -> None:
    if time.thread_time() > context[DEADLINE]:
        raise InputError(f"it ran for more than {MAX_SECONDS} seconds")


def check_size(size: int, most: int) -> None:
    if size > most:
        raise InputError(f"it asked for something larger than {most:,}")
