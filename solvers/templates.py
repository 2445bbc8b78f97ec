"""The Jinja templates of a task file. Each is rendered once, in the sandbox, so a row that holds `{{` stays text."""

import json
import re
from collections.abc import Mapping
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, nodes
from jinja2.ext import do, loopcontrols
from jinja2.visitor import NodeTransformer
from markupsafe import Markup
from pydantic import BaseModel

from metalchat_ref.errors import InputError, listed
from metalchat_ref.sandbox import Sandbox, filtered, render
from solvers.reading.rows import Row
from solvers.section import Code


class BadRow(InputError):
    """A fault that no reply would mend, such as a missing column. It stops a run before anything is generated."""


class Dialect(Sandbox):
    def __init__(self, **filters: Any) -> None:
        super().__init__(FILTERS | filters, undefined=StrictUndefined, extensions=[do, loopcontrols])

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


class Inserting(NodeTransformer):
    """Rewrites a template, so that what it prints passes the filter `insert`."""

    printing = True

    def visit_Output(self, node: nodes.Output) -> nodes.Output:
        if self.printing:
            node.nodes = [x if isinstance(x, nodes.TemplateData) else filtered(x, "insert") for x in node.nodes]
        return node

    def visit_Macro(self, node: nodes.Node) -> nodes.Node:
        """A macro or a `set` block makes a value, which is escaped later, when it is printed, and only then."""
        outside, self.printing = self.printing, False
        self.generic_visit(node)
        self.printing = outside
        return node

    visit_AssignBlock = visit_Macro


def insert(value: Any) -> Any:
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


FILTERS = {
    "fromjson": lambda text: json.loads(str(text)),
    "zip": lambda *lists: list(zip(*lists, strict=False)),
    **{function.__name__: function for function in (insert, tojson, json_escape, merge, regex_replace)},
}


class Template(Code):
    dialect = Dialect()
    failure = InputError

    def compile(self) -> None:
        try:
            self.compiled = self.dialect.load(self.source, Inserting().visit)
        except TemplateSyntaxError as error:
            raise InputError(f"{self.source.path}:{self.source.line + error.lineno - 1}: {error.message}") from None

    def render(self, **variables: Any) -> str:
        try:
            return render(self.compiled, variables)
        except Exception as error:
            kind = BadRow if isinstance(error, BadRow) else self.failure
            raise kind(f"{self.place}: {error}") from None


class Target(Template):
    """A ground truth. An empty one would match an empty reply, and is nearly always a mistake in the data."""

    dialect = Dialect(insert=lambda value: "" if value is None or value != value else insert(value))  # NaN too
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

    dialect = Dialect(
        insert=lambda value: Json.escape(insert(value)),
        tojson=lambda value, indent=None: Json(tojson(value, indent)),
        json_escape=lambda value: str(value) if isinstance(value, Markup) else value,
    )

    def render_json(self, **variables: Any) -> Any:
        text = self.render(**variables)
        try:
            return json.loads(text, strict=False)  # the template itself may break a line inside a string
        except (ValueError, RecursionError) as error:
            raise InputError(f"{self.place}: the template does not render to JSON ({error}): {text[:200]!r}") from None
