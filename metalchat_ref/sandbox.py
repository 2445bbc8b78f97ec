"""Jinja with limits on time and size, since chat templates and task files are downloads.

Jinja's own sandbox keeps a template from Python's internals. Here, loops and calls also watch the clock, each value
that a template makes is measured, and an operation that could make far more than it is given is asked first.
"""

import inspect
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any

from jinja2 import Template, TemplateSyntaxError, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from metalchat_ref.errors import InputError

MAX_SIZE = 50_000_000  # characters, or entries of a list, in the result and in any value on the way
MAX_ESTIMATE = 10 * MAX_SIZE  # for what is measured generously: a worst case, or text that is printed again and again
MAX_SECONDS = 5  # of CPU time
BUDGET = "the budget"  # no template can spell this name

PADDING = {"center", "ljust", "rjust", "zfill", "batch", "slice"}
REPEATING = {"join", "indent", "expandtabs", "translate", "wordwrap", "tojson"}
GROWING = PADDING | REPEATING | {"*", "**", "%", "format", "format_map", "replace", "round", "sum", "to_bytes"}
FORMAT_FIELD = re.compile(r"%[-+# \d.]+|\{\w*:[^{}]*\}")


@dataclass
class Budget:
    """What one rendering has used."""

    deadline: float
    characters: int = 0  # that it has printed, also inside macros and blocks

    def check_time(self) -> None:
        if time.thread_time() > self.deadline:
            raise InputError(f"it ran for more than {MAX_SECONDS} seconds")


def check_size(size: int, most: int) -> None:
    if size > most:
        raise InputError(f"it asked for something larger than {most:,}")


@pass_context
def timed(context: Context, items: Iterable) -> Iterator:
    for item in items:
        context[BUDGET].check_time()
        yield item


@pass_context
def counted(context: Context, value: Any) -> str:
    text = value if isinstance(value, str) else str(value)
    context[BUDGET].characters += len(text)
    check_size(context[BUDGET].characters, MAX_ESTIMATE)
    return text


def measured(value: Any, as_printed: bool = False) -> Any:
    """A part of a list counts `as_printed`, or a short list of lists of lists could print without end."""
    if isinstance(value, str | list | tuple | dict):
        check_size(len(str(value) if as_printed else value), MAX_SIZE)
    return value


def worst_size(name: str, values: list) -> int:
    """How much one of the `GROWING` operations could make of these arguments."""
    match name, values:
        case "*", [int(a), int(b)]:
            return 100 * (a.bit_length() + b.bit_length())  # a bit takes far longer to compute than a character
        case "*", [int(times), str() | list() | tuple() as items] | [str() | list() | tuple() as items, int(times)]:
            return times * len(str(items))
        case "**" | "round" | "to_bytes", [int(base), int(power), *_]:
            return 100 * base.bit_length() * abs(power)
        case "%" | "format" | "format_map", [str(form), *_]:
            return sum(int(width) for field in FORMAT_FIELD.findall(form) for width in re.findall(r"\d+", field))
        case "replace", [text, old, new, *_]:
            return str(text).count(str(old)) * len(str(new))
        case "join", [list(items), str(separator), *_] | [str(separator), list(items)]:
            return len(items) * len(separator)
        case "sum", [list(items), *start] if [] in start:  # it copies all that it has so far at every step
            return len(items) * len(str(items)) // 10
        case _, [_, int(width), *_] if name in PADDING:
            return width
        case _, [whole, *parts] if name in REPEATING:
            return len(str(whole)) * max((x if isinstance(x, int) else len(str(x)) for x in parts), default=0)
    return 0


def guarded(name: str, function: Callable, *owner: Any) -> Callable:
    """`function`, behind a check of its arguments if it is one of `GROWING`. A method's first is its `owner`."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        listed = [list(value) if isinstance(value, Iterator) else value for value in arguments]
        given = listed[1:] if hasattr(function, "jinja_pass_arg") else listed  # Jinja may put its own first
        check_size(worst_size(name, [*owner, *given, *keywords.values()]), MAX_ESTIMATE)
        return function(*listed, **keywords)

    return call if name in GROWING else function


def filtered(node: nodes.Node, name: str, *arguments: Any) -> nodes.Filter:
    """The expression `node | name(arguments)`."""
    return nodes.Filter(node, name, list(map(nodes.Const, arguments)), [], None, None, lineno=node.lineno)


class Limits(NodeTransformer):
    """Rewrites a template, so that its loops are `timed`, its output `counted`, and its other values `measured`."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        self.generic_visit(node)
        match node:
            case nodes.For():
                node.iter = filtered(node.iter, "timed")
            case nodes.Output():
                node.nodes = [filtered(part, "counted") for part in node.nodes]
            case nodes.Filter() | nodes.Concat():
                return filtered(node, "measured")
            case nodes.Pair():
                node.value = filtered(node.value, "measured", True)
            case nodes.List() | nodes.Tuple(ctx="load"):
                node.items = [filtered(part, "measured", True) for part in node.items]
        return node


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "%", "**"])

    def __init__(self, filters: dict[str, Callable], **settings: Any) -> None:
        super().__init__(**settings)
        filters = self.filters | filters | {"timed": timed, "counted": counted, "measured": measured}
        self.filters = {name: guarded(name, function) for name, function in filters.items()}
        self.binop_table = {name: guarded(name, function) for name, function in self.binop_table.items()}
        del self.globals["lipsum"]  # filler text, of any length

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return measured(self.binop_table[operator](left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        context[BUDGET].check_time()
        method = inspect.unwrap(function)  # Jinja has put a wrapper of its own round str.format
        if hasattr(method, "__self__"):
            function = guarded(method.__name__, function, method.__self__)
        return measured(super().call(context, function, *arguments, **keywords))

    def load(self, source: str, rewrite: Callable = lambda tree: tree) -> Template:
        """Compile a template for `render`, or raise a TemplateSyntaxError."""
        try:
            return self.from_string(Limits().visit(rewrite(self.parse(source))))
        except (RecursionError, SyntaxError, MemoryError):  # Python's own limits, since Jinja compiles to Python
            raise TemplateSyntaxError("the template is nested too deeply", 1) from None
        except ValueError as error:  # a number of too many digits
            raise TemplateSyntaxError(str(error), 1) from None


def render(template: Template, variables: dict[str, Any]) -> str:
    """A template is a program, and can raise anything."""
    return measured(template.render(variables | {BUDGET: Budget(time.thread_time() + MAX_SECONDS)}))
