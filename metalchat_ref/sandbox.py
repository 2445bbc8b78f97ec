"""Jinja with limits on time and size, since chat templates and task files are downloads.

Jinja's own sandbox keeps a template from Python's internals. Here, loops and calls also watch the clock, whatever a
template makes is charged to a budget, and an operation that could make far more than it is given is asked first.
"""

import inspect
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

from jinja2 import Template, TemplateSyntaxError, nodes, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from metalchat_ref.errors import InputError

MAX_SIZE = 50_000_000  # characters, or entries of a list, in the result and in any value on the way
MAX_MADE = 10 * MAX_SIZE  # in all those values together
MAX_SECONDS = 5  # of CPU time
BUDGET = "the budget"  # no template can spell this name
GROWING = {"%", "*", "**", "batch", "center", "expandtabs", "format", "format_map", "indent", "join", "ljust"}
GROWING |= {"replace", "rjust", "round", "slice", "sum", "to_bytes", "tojson", "translate", "wordwrap", "zfill"}


class Budget:
    """What one rendering may still use."""

    def __init__(self) -> None:
        self.deadline, self.made = time.thread_time() + MAX_SECONDS, 0

    def check_time(self) -> None:
        if time.thread_time() > self.deadline:
            raise InputError(f"it ran for more than {MAX_SECONDS} seconds")

    def spend(self, size: int) -> None:
        self.made += size
        if size > MAX_SIZE or self.made > MAX_MADE:
            raise InputError(f"it made a value larger than {MAX_SIZE:,}, or {MAX_MADE:,} characters in all")


@pass_context
def timed(context: Context, items: Iterable) -> Iterator:
    for item in items:
        context[BUDGET].check_time()
        yield item


@pass_context
def charged(context: Context, value: Any, as_printed: bool = False) -> Any:
    """A part of something counts `as_printed`, or a short list of lists of lists could print without end."""
    if isinstance(value, str | list | tuple | dict):
        context[BUDGET].spend(len(str(value) if as_printed else value))
    return value


def worst_size(name: str, values: list) -> int:
    """How much one of the `GROWING` operations could make of these arguments."""
    match name, values:
        case "*", [int(a), int(b)]:
            return 100 * (a.bit_length() + b.bit_length())  # a bit takes far longer to compute than a character
        case "**" | "round" | "to_bytes", [int(base), int(power), *_]:
            return 100 * base.bit_length() * abs(power)
        case "%" | "format" | "format_map", [form, *_]:
            fields = re.findall(r"%[-+# \d.]+|\{[^{}]*\}", form) if isinstance(form, str) else []
            return sum(map(int, re.findall(r"\d+", " ".join(fields))))  # their widths
        case "replace", [str(text), str(old), str(new), *_]:
            return text.count(old) * len(new)
        case "sum", [list(items), *start]:  # of lists, it copies all that it has so far at every step
            return len(items) * len(str(items)) // 10 if [] in start else 0
        case "tojson", [value, *layout]:
            values = [str(value), *layout]
    sizes = [abs(value) for value in values if isinstance(value, int)]
    sizes += [len(str(value)) for value in values if isinstance(value, str | list | tuple | dict)]
    return math.prod(sorted(filter(None, sizes))[-2:])


def guarded(name: str, function: Callable, *owner: Any) -> Callable:
    """`function`, behind a check of its arguments if it is one of `GROWING`. A method's first is its `owner`."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        listed = [list(value) if isinstance(value, Iterator) else value for value in arguments]
        given = listed[hasattr(function, "jinja_pass_arg") :]  # Jinja puts an argument of its own before some
        if worst_size(name, [*owner, *given, *keywords.values()]) > MAX_MADE:
            raise InputError(f"{name} could make something larger than {MAX_MADE:,}")
        return function(*listed, **keywords)

    return call if name in GROWING else function


def filtered(node: nodes.Node, name: str, *arguments: Any) -> nodes.Filter:
    """The expression `node | name(arguments)`."""
    return nodes.Filter(node, name, list(map(nodes.Const, arguments)), [], None, None, lineno=node.lineno)


class Limits(NodeTransformer):
    """Rewrites a template, so that what it loops over is `timed`, and what it filters or puts together `charged`."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        self.generic_visit(node)
        match node:
            case nodes.For():
                node.iter = filtered(node.iter, "timed")
            case nodes.Filter():
                return filtered(node, "charged")
            case nodes.Pair():
                node.value = filtered(node.value, "charged", True)
            case nodes.Output(nodes=parts) | nodes.Concat(nodes=parts) | nodes.List(items=parts):
                parts[:] = [filtered(part, "charged", True) for part in parts]
            case nodes.Tuple(items=parts, ctx="load"):
                parts[:] = [filtered(part, "charged", True) for part in parts]
        return node


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "%", "**"])

    def __init__(self, filters: dict[str, Callable], **settings: Any) -> None:
        super().__init__(**settings)
        filters = self.filters | filters | {"timed": timed, "charged": charged}
        self.filters = {name: guarded(name, function) for name, function in filters.items()}
        self.binop_table = {name: guarded(name, function) for name, function in self.binop_table.items()}
        del self.globals["lipsum"]  # filler text, of any length

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return charged(context, self.binop_table[operator](left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **keywords: Any) -> Any:
        context[BUDGET].check_time()
        method = inspect.unwrap(function)  # Jinja has put a wrapper of its own round str.format
        if hasattr(method, "__self__"):
            function = guarded(method.__name__, function, method.__self__)
        return charged(context, super().call(context, function, *arguments, **keywords))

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
    text = template.render(variables | {BUDGET: (budget := Budget())})
    budget.spend(len(text))
    return text
