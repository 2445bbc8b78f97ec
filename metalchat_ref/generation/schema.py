"""From a JSON Schema to the grammar of the texts that fit it.

    {"type": "array", "items": {"type": "integer"}}      ->      "[" (INTEGER ("," INTEGER)*)? "]"

Keys come in the schema's order, so that a model can give its reasons before its answer. A keyword that would constrain
a value in a way that is not written here is refused by name. Read `constraint.py` next.
"""

import json
from functools import cache, lru_cache
from math import ceil, floor, inf

from jsonschema import Draft202012Validator, SchemaError
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from metalchat_ref.errors import InputError
from metalchat_ref.files import JSON
from metalchat_ref.generation.grammar import Choice, Lazy, Repeat, Rule, Sequence, expand, optional
from metalchat_ref.generation.json_text import (
    COLON,
    COMMA,
    GAP,
    LOOSE_NUMBER,
    LOOSE_STRING,
    NUMBER,
    constant,
    integer,
    string,
    string_except,
)

MAX_CHARACTERS = 1_000_000
TYPES = ["object", "array", "string", "number", "boolean", "null"]
BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
ENFORCED = {"type", "properties", "required", "additionalProperties", "minLength", "maxLength"}
ENFORCED |= {"items", "prefixItems", "minItems", "maxItems"}
# All that constrain, with those of older drafts. Others, such as "description", only annotate.
KEYWORDS = {*Draft202012Validator.VALIDATORS, "dependencies", "additionalItems", "$recursiveRef"}


def grammar_of(schema: JSON) -> Rule:
    """The same schema gives the same rule, so that what is found out about it is kept."""
    try:
        text = json.dumps(schema, allow_nan=False)
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"it is longer than {MAX_CHARACTERS:,} characters")
        return _grammar_of(text)
    except SchemaError as error:
        raise InputError(f"the schema, at {error.json_path}: {error.message}") from None
    except RecursionError:
        raise InputError("the schema is nested too deeply") from None
    except (TypeError, ValueError) as error:
        raise InputError(f"the schema: {error}") from None


@lru_cache(32)
def _grammar_of(text: str) -> Rule:
    schema = json.loads(text)
    Draft202012Validator.check_schema(schema)
    rule = Compiler(schema).value(schema)
    if not expand([(rule,)]):
        raise InputError("it allows no value at all")
    return Sequence(GAP, rule)


class Compiler:
    """With `loose`, keys come in any order, values are loose, and what cannot be enforced is left to a validator."""

    def __init__(self, root: JSON, loose: bool = False) -> None:
        self.loose = loose
        self.validator = Draft202012Validator(root, registry=Registry())  # empty: a $ref is never fetched
        self.resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
        self.named: dict[str, Rule] = {}

    def value(self, schema: JSON) -> Rule:
        if schema is False:
            return self._nothing("false")
        if schema is True or not KEYWORDS & schema.keys():
            return self._named("anything", {"type": TYPES})
        if "$id" in schema and schema is not self.validator.schema and not self.loose and "$ref" in str(schema):
            raise InputError("an inner '$id' changes what a $ref below it means: take it out")
        if "$ref" in schema:
            self._allow_only(schema, {"$ref"}, " beside $ref")
            return self.named.get(schema["$ref"]) or self._named(schema["$ref"], self._resolve(schema["$ref"]))
        if "anyOf" in schema:
            self._allow_only(schema, {"anyOf"}, " beside anyOf")
            return Choice(*(self.value(option) for option in schema["anyOf"] if option is not False))
        if "const" in schema or "enum" in schema:
            self._allow_only(schema, ENFORCED | BOUNDS | {"const", "enum"})
            listed = [schema["const"]] if "const" in schema else schema["enum"]
            valid = list(filter(self.validator.evolve(schema=schema).is_valid, listed))
            return Choice(*map(constant, valid)) if valid else self._nothing("enum or const")

        types = schema.get("type", TYPES)
        types = [types] if isinstance(types, str) else types
        self._allow_only(schema, ENFORCED if "number" in types else ENFORCED | BOUNDS)
        return Choice(*(self._of_type(name, schema) for name in types))

    def _of_type(self, name: str, schema: JSON) -> Rule:
        match name:
            case "object":
                return self._object(schema)
            case "array":
                return self._array(schema)
            case "string" if self.loose:
                return LOOSE_STRING
            case "string":
                return string(*self._range(schema.get("minLength", 0), schema.get("maxLength", inf), "maxLength"))
            case "integer" | "number" if self.loose:
                return LOOSE_NUMBER
            case "integer":
                return integer(*self._range(*integer_bounds(schema), "maximum"))
            case "number":
                return NUMBER
            case "boolean":
                return Choice(b"true", b"false")
        return b"null"

    def _array(self, schema: JSON) -> Rule:
        """The first items may each have a schema of their own, as in a tuple."""
        first, other = schema.get("prefixItems", []), schema.get("items", True)
        most = min(schema.get("maxItems", inf), len(first) if other is False else inf)
        least, most = self._range(schema.get("minItems", 0), most, "maxItems")
        items = [self.value(each) for at, each in enumerate(first or [other]) if at < most]

        rule: Rule = b""
        if most > len(items):
            rule = Repeat(Sequence(COMMA, self.value(other)), max(least - len(items), 0), most - len(items))
        for at, item in reversed(list(enumerate(items))):
            rule = Sequence(COMMA if at else GAP, item, rule)
            if at >= least:
                rule = optional(rule)
        return Sequence(b"[", rule, GAP, b"]")

    def _object(self, schema: JSON) -> Rule:
        required = schema.get("required", [])
        extra = schema.get("additionalProperties", True) if "patternProperties" not in schema else True
        properties = schema.get("properties", {})
        properties = properties | {name: extra for name in required if name not in properties}
        members = {
            name: Sequence(constant(name), COLON, self.value(each))
            for name, each in properties.items()
            if each is not False or name in required
        }
        extra_member = None if extra is False else Sequence(string_except(properties), COLON, self.value(extra))

        @cache
        def after(separator: Rule, unwritten: tuple[str, ...]) -> Rule:
            """The rest of the object."""
            is_complete = not any(name in required for name in unwritten)
            options: list[Rule] = [Sequence(GAP, b"}")] if is_complete else []
            for at, name in enumerate(unwritten):
                earlier = unwritten[:at] if self.loose else ()
                options.append(Sequence(separator, members[name], rest(earlier + unwritten[at + 1 :])))
                if name in required and not self.loose:
                    break  # it cannot be skipped
            if extra_member and (is_complete or self.loose):
                options.append(Sequence(separator, extra_member, rest(unwritten if self.loose else ())))
            return Choice(*options)

        @cache
        def rest(unwritten: tuple[str, ...]) -> Rule:
            return Lazy(lambda: after(COMMA, unwritten))

        return Sequence(b"{", after(GAP, tuple(members)))

    def _named(self, name: str, schema: JSON) -> Rule:
        """A schema that may refer to itself: until it is compiled, its name stands for a promise of it."""
        if name not in self.named:
            self.named[name] = Lazy(lambda: rule)
            rule = self.value(schema)
        return self.named[name]

    def _resolve(self, reference: str) -> JSON:
        try:
            target = self.resolver.lookup(reference).contents
        except Unresolvable:
            if self.loose:
                return True
            raise InputError(f"the $ref {reference!r} is not a part of this schema") from None
        Draft202012Validator.check_schema(target)  # a pointer can lead anywhere
        return target

    def _allow_only(self, schema: JSON, keywords: set[str], where: str = "") -> None:
        others = (schema.keys() & KEYWORDS) - keywords
        if not schema.get("uniqueItems"):
            others.discard("uniqueItems")
        if others and not self.loose:
            raise InputError(f"the keyword {min(others)!r}{where} cannot be enforced while generating: take it out")

    def _range(self, least: JSON, most: float, keyword: str) -> tuple[int, float]:
        if least > most:
            self._nothing(keyword)
        return least, most

    def _nothing(self, cause: str) -> Rule:
        if not self.loose:
            raise InputError(f"a part of it allows no value at all, because of its {cause}")
        return self.value(True)


def integer_bounds(schema: JSON) -> tuple[float, float]:
    least, most = -inf, inf
    if "minimum" in schema:
        least = ceil(schema["minimum"])
    if "exclusiveMinimum" in schema:
        least = max(least, floor(schema["exclusiveMinimum"]) + 1)
    if "maximum" in schema:
        most = floor(schema["maximum"])
    if "exclusiveMaximum" in schema:
        most = min(most, ceil(schema["exclusiveMaximum"]) - 1)
    return least, most
