"""The Jinja templates of a task file. Each is rendered once, in the sandbox, so a row that holds `{{` stays text."""

import io
import json
import re
import time
from collections.abc import Mapping, Sized
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, nodes
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer
from markupsafe import Markup
from pydantic import BaseModel

from metalchat_ref.errors import InputError
from metalchat_ref.generation.sandbox import MAX_SECONDS, check_size, in_time
from solvers.messages import listed
from solvers.reading.rows import Row
from solvers.section import Code


class BadRow(InputError):
    """A fault that no reply would mend, such as a missing column. It stops a run before anything is generated."""


class Sandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        """A column wins over a method of dict, so that one named `items` or `values` can be read."""
        if isinstance(obj, dict) and (attribute in obj or not hasattr(obj, attribute)):
            return self.getitem(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        value = super().getitem(obj, argument)
        if isinstance(obj, dict) and isinstance(value, Undefined):
            kind: Any = BadRow if isinstance(obj, Row) else InputError  # another dict may be indexed by the reply
            return self.undefined(f"no column {argument!r}; the columns are {listed(obj)}", exc=kind)
        return value

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" and isinstance(left, int) and isinstance(right, int):
            check_size(left.bit_length() * right * 100)  # a bit of a power costs far more than a character
        elif operator == "*" and isinstance(left, Sized) != isinstance(right, Sized):
            check_size(len(left) * right if isinstance(left, Sized) else left * len(right))
        return super().call_binop(context, operator, left, right)


class Guards(NodeTransformer):
    """Rewrites a template, so that what it prints passes the filter `_insert`, and what it loops over `in_time`."""

    printing = True

    def visit_Output(self, node: nodes.Output) -> nodes.Output:
        if self.printing:
            node.nodes = [x if isinstance(x, nodes.TemplateData) else _filtered(x, "_insert") for x in node.nodes]
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node:
        node.iter = _filtered(node.iter, "in_time")
        return self.generic_visit(node)

    def visit_Macro(self, node: nodes.Node) -> nodes.Node:
        """A macro or a `set` block makes a value, which is escaped later, when it is printed, and only then."""
        outside, self.printing = self.printing, False
        self.generic_visit(node)
        self.printing = outside
        return node

    visit_AssignBlock = visit_Macro


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _insert(value: Any) -> Any:
    if callable(value) and not isinstance(value, Undefined):
        raise BadRow(f"{getattr(value, '__name__', value)!r} is a method here, not a column")
    return value


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    return str(value) if isinstance(value, Undefined) else list(value)  # the first raises; the second is for `map`


def tojson(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent, default=_plain)


def json_escape(value: Any) -> Any:
    return tojson(value)[1:-1] if isinstance(value, str) else value


def merge(base: Any, other: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(other, Mapping)):
        return other
    return {**base, **{key: merge(base.get(key), value) for key, value in other.items()}}


def regex_replace(
    text: str, pattern: str, replacement: str, multiline: bool = False, ignorecase: bool = False, count: int = 0
) -> str:
    return re.sub(pattern, replacement, str(text), count=count, flags=multiline * re.M | ignorecase * re.I)


def _sandbox(**filters: Any) -> Sandbox:
    sandbox = Sandbox(undefined=StrictUndefined, extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
    sandbox.filters.update(tojson=tojson, json_escape=json_escape, merge=merge, regex_replace=regex_replace)
    sandbox.filters["fromjson"] = lambda text: json.loads(str(text))
    sandbox.filters["zip"] = lambda *lists: list(zip(*lists, strict=False))
    sandbox.filters.update({"in_time": in_time, "_insert": _insert} | filters)
    return sandbox


class Template(Code):
    sandbox = _sandbox()
    failure = InputError

    def compile(self) -> None:
        try:
            self.compiled = self.sandbox.from_string(Guards().visit(self.sandbox.parse(self.source)))
        except TemplateSyntaxError as error:
            raise InputError(f"{self.source.path}:{self.source.line + error.lineno - 1}: {error.message}") from None
        except (RecursionError, SyntaxError, MemoryError):
            raise InputError(f"{self.place}: the template is nested too deeply") from None

    def render(self, **variables: Any) -> str:
        text = io.StringIO()
        try:
            for piece in self.compiled.generate(variables, _deadline=time.thread_time() + MAX_SECONDS):
                text.write(piece)
                check_size(text.tell())
        except Exception as error:
            kind = BadRow if isinstance(error, BadRow) else self.failure
            raise kind(f"{self.place}: {error}") from None
        return text.getvalue()


class Target(Template):
    """A ground truth. An empty one would match an empty reply, and is nearly always a mistake in the data."""

    sandbox = _sandbox(_insert=lambda value: "" if value is None else _insert(value))
    failure = BadRow

    def render(self, **variables: Any) -> str:
        text = super().render(**variables)
        if not text.strip():
            raise BadRow(f"{self.place}: the ground truth {self.source.strip()!r} is empty")
        return text


class Json(Markup):
    """Text that is JSON already. Like its base it stays marked when sliced, and escapes what is added to it."""

    @classmethod
    def escape(cls, text: Any, /) -> "Json":
        return cls(text if isinstance(text, Markup) else json_escape(str(text)))


class JsonTemplate(Template):
    """Renders to JSON. Every inserted value is escaped, once, so that it cannot leave the string that it is put in.

    What `tojson` returns is JSON already, and is marked as such; `json_escape` has nothing left to do.
    """

    sandbox = _sandbox(
        _insert=lambda value: Json.escape(_insert(value)),
        tojson=lambda value, indent=None: Json(tojson(value, indent)),
        json_escape=lambda value: str(value) if isinstance(value, Markup) else value,
    )

    def render_json(self, **variables: Any) -> Any:
        text = self.render(**variables)
        try:
            return json.loads(text, strict=False)  # the template itself may break a line inside a string
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.place}: the template does not render to JSON ({error}): {text[:200]!r}") from None
