"""The base of every part of a task file: pydantic checks it, and `parse` words what is wrong."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from metalchat_ref.errors import InputError

S = TypeVar("S", bound="Section")


def _refuse(value: Any) -> None:
    if value:
        raise ValueError("this part of the format is not supported")


def single(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise InputError(f"expected one name, not {value!r}")
    return value


Name = Annotated[Any, AfterValidator(single)]  # text that keeps its location or, from Python, the thing that is named
Unsupported = Annotated[Any, AfterValidator(_refuse)]  # a key of the format that we do not run


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, protected_namespaces=(), defer_build=True)


class Labelled(Section):
    """The keys that only label things."""

    key: str | None = None
    display_name: str | None = None
    description: str | None = None
    long_description: str | None = None
    tags: Any = None


def parse(section: type[S], data: Any, *path: str) -> S:
    try:
        return section.model_validate(data)
    except ValidationError as error:
        # A misspelt key is both unknown and missing, and an unsupported part explains the rest: name those first.
        problem = min(error.errors(), key=lambda each: each["type"] not in ("union_tag_invalid", "extra_forbidden"))
        wording = {
            "extra_forbidden": "unknown key",
            "missing": "this key is required",
            "model_type": "expected a mapping of keys to values",
            "union_tag_not_found": "the key 'type' is required",
            "union_tag_invalid": "{tag!r} is not supported; use one of {expected_tags}",
            "literal_error": "{input!r} is not supported; use {expected}",
            "value_error": "{error}",
        }.get(problem["type"], "{msg}")
        cause = wording.format_map({**problem, **problem.get("ctx", {})})
        place = ".".join(str(step) for step in (*path, *problem["loc"]))
        raise InputError(f"{place}: {cause}" if place else cause) from None
