"""YAML as task files write it: `!include`, `$ref` and `$VARIABLE`. Read `section.py` next.

Every scalar but null stays the text that was typed, so the targets `no`, `1.10` and `010` survive. What should be a
number or a boolean is converted later, by the schema, which knows.
"""

import json
import os
import re
from functools import cache
from pathlib import Path

import yaml

from metalchat_ref.errors import InputError, warn
from metalchat_ref.files import JSON, read_source, text_digest

MAX_BYTES = 1 << 20  # of one file
MAX_DEPTH = 64  # of nesting, through aliases and $ref too, which is what ends a cycle
MAX_EXPANDED = 20_000_000  # characters once aliases are written out, at 100 for each value plus its text
HOSTED = ("models", "model_adapters", "secrets", "dataset_generators")  # top-level keys that we never even read
VARIABLE = re.compile(r"\$([A-Za-z_]\w*)|\$\{(\w+)\}")
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]{1,9})?")  # as JSON spells one
TAG = "tag:yaml.org,2002:"


class Located(str):
    """Text that knows the file and line where it starts, for tracebacks and relative paths."""

    path = Path("<task>")
    line = 1

    @classmethod
    def at(cls, text: str, path: Path, line: int) -> "Located":
        located = cls(text)
        located.path, located.line = path, line
        return located


class Unquoted(Located):
    """Text that was written without quotes, and so may stand for a number or a boolean."""


def typed(value: JSON) -> JSON:
    """A part of a document whose types no schema knows, as the JSON that it spells."""
    match value:
        case dict():
            return {key: typed(item) for key, item in value.items()}
        case list():
            return [typed(item) for item in value]
        case Unquoted() if NUMBER.fullmatch(value) or value.lower() in ("true", "false"):
            return json.loads(value.lower())
    return value


class Documents:
    """Reads YAML files, and remembers what it read."""

    def __init__(self) -> None:
        self.digests: dict[Path, str] = {}
        self.spellings: dict[str, str] = {}  # a value from the environment -> the $NAME that stands for it in results
        self.expanded = 0
        self.compose = cache(_compose)  # a cycle of $ref comes to a file many times

    def load(self, path: Path, depth: int = 0, skip: tuple[str, ...] = HOSTED) -> JSON:
        root = self.compose(self._text(path), path)
        return root and self._value(root, path, depth, skip)

    def _text(self, path: Path) -> str:
        text = read_source(path, MAX_BYTES)
        self.digests[path] = text_digest(text)
        self.expanded += len(text)
        return text

    def _value(self, node: yaml.Node, path: Path, depth: int, skip: tuple[str, ...] = ()) -> JSON:
        place = f"{path}:{node.start_mark.line + 1}"
        self.expanded += 100 + len(node.value)
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: nested more than {MAX_DEPTH} deep; does an alias or $ref lead to itself?")
        if self.expanded > MAX_EXPANDED:
            raise InputError(f"{place}: too large once aliases, $ref and !include are written out")
        if node.tag == "!include" and isinstance(node, yaml.ScalarNode):
            included = _beside(path, node.value, place)
            text = self._text(included)
            return Located.at(text.strip(), included, 1 + text.removesuffix(text.lstrip()).count("\n"))
        if not node.tag.startswith(TAG) or node.tag.startswith(TAG + "python"):
            raise InputError(f"{place}: the tag {node.tag} is not supported here")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth + 1, skip)
        if isinstance(node, yaml.ScalarNode):
            line = node.start_mark.line + (2 if node.style in ("|", ">") else 1)
            kind = Located if node.style else Unquoted
            return None if node.tag == TAG + "null" else kind.at(self._scalar(node.value, place), path, line)
        return [self._value(item, path, depth + 1) for item in node.value]

    def _mapping(self, node: yaml.MappingNode, path: Path, depth: int, skip: tuple[str, ...]) -> JSON:
        mapping: dict[str, JSON] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{path}:{key.start_mark.line + 1}: a value that starts with {{{{ needs quotes")
            if key.value in mapping:
                raise InputError(f"{path}:{key.start_mark.line + 1}: the key {key.value!r} is repeated")
            if key.value not in skip:
                mapping[key.value] = self._value(value, path, depth)

        place = f"{path}:{node.start_mark.line + 1}"
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            mapping = _as_mapping(defaults, f"{place}: <<") | mapping
        if "$ref" not in mapping:
            return mapping
        referred = self.load(_beside(path, mapping.pop("$ref"), place), depth, skip)
        return mapping | _as_mapping(referred, f"{place}: $ref") if mapping else referred

    def _scalar(self, text: str, place: str) -> str:
        if "((TODO))" in text:
            raise InputError(f"{place}: this value is unfinished: it holds ((TODO))")
        if re.search("[\ud800-\udfff]", text):
            raise InputError(f"{place}: an escape spells half a character; write the character itself")
        if text.startswith("!include "):
            warn(f"{place}: !include inside quotes is only text")
        if not text.startswith("$") or re.search(r"\s", text):
            return text
        if any((name or braced) not in os.environ for name, braced in VARIABLE.findall(text)):
            warn(f"{place}: {text} is not set in the environment, and stays as written")
        value = VARIABLE.sub(lambda found: os.environ.get(found[1] or found[2], found[0]), text)
        self.spellings[value] = text
        return value


def _compose(text: str, path: Path) -> yaml.Node | None:
    try:
        return yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # the last two: an escape that is no character
        raise InputError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise InputError(f"{path}: nested more than {MAX_DEPTH} deep") from None


def _beside(path: Path, name: JSON, place: str) -> Path:
    if not isinstance(name, str) or "://" in name or "#" in name:
        raise InputError(f"{place}: expected the path of a file; URLs and # pointers are not supported")
    if not (path.parent / name).is_file():
        raise InputError(f"{place}: no such file: {path.parent / name}")
    return path.parent / name


def _as_mapping(value: JSON, place: str) -> dict[str, JSON]:
    if not isinstance(value, dict):
        raise InputError(f"{place} can only merge a mapping")
    return value
