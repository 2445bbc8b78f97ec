"""Which local model answers for each key of a task. A key names a hosted model, and those are never contacted."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol
from uuid import uuid4

from metalchat_ref.cli import DEFAULT_MODEL
from metalchat_ref.errors import InputError
from solvers.messages import listed, notice
from solvers.reading.tasks import Task


class LanguageModel(Protocol):
    """All that a run needs of a model. A request has `done`, `tokens` and `result()`, which gives a `Completion`."""

    name: str

    def submit(self, prompt: Any, **options: Any) -> Any: ...
    def step(self) -> Any: ...
    def cancel(self, request: Any) -> None: ...


class Models:
    def __init__(self, given: list[tuple[str, Any]], config: Mapping[str, Any], tasks: list[Task]) -> None:
        """`given` has the (KEY, NAME) of each `--model`, where KEY may be ""; `config` is from `--config`."""
        self.given = dict(given)
        self.typed = list(config.values())
        self.sources: dict[str, LanguageModel | str] = {}  # by name
        self.stand_ins: dict[str, str] = {}
        if len(self.given) < len(given):
            raise InputError("--model is given twice; say which is which with --model KEY=NAME")

        named = [name for task in tasks for pair in _wanted(task).items() for name in pair]
        known = _keys(named + [task.specification.model_key for task in tasks])
        if unknown := [key for key in self.given if key and key not in known]:
            raise InputError(f"--model {unknown[0]}=...: no model has that key; the keys are {listed(known)}")
        tested = _keys(_wanted(task).get("") for task in tasks)
        unmapped = [key for key in tested if key not in self.given and ("" in self.given or self._is_hosted(key))]
        if len(tested) > 1 and unmapped:
            raise InputError(f"the models {listed(tested)} are all under test; give each with --model KEY=NAME")

    def bind(self, task: Task) -> dict[str, str]:
        """The name of the model behind each of a task's keys; "" is the one under test."""
        return {key: self._name(self._source(task, key, value)) for key, value in _wanted(task).items()}

    def _source(self, task: Task, key: str, value: Any) -> Any:
        for mapped in _keys([key, value]):
            if mapped in self.given:
                return self._stand_in(mapped, self.given[mapped])
        if self._is_hosted(value):
            if "" not in self.given:
                flags = f"--model NAME or --model '{value}=NAME'"
                raise InputError(f"{task.path}: {value!r} is a hosted model; name a local stand-in with {flags}")
            return self._stand_in(value, self.given[""])
        if not key:
            return self.given.get("", value or DEFAULT_MODEL)
        return value or self._stand_in(key, self._source(task, "", task.specification.model_key))

    def _is_hosted(self, value: Any) -> bool:
        """A key has no slash, or has a provider's `$`. What the user typed after `--config` is a name."""
        return isinstance(value, str) and ("$" in value or not ("/" in value or value in self.typed))

    def _stand_in(self, key: str, source: Any) -> Any:
        if self.stand_ins.get(key) != self._name(source):
            notice(f"{self._name(source)} stands in for {key}")
            self.stand_ins[str(key)] = self._name(source)
        return source

    def _name(self, source: Any) -> str:
        source = str(source) if isinstance(source, str | Path) else source
        name = source if isinstance(source, str) else source.name or "unnamed"
        while self.sources.setdefault(name, source) != source:  # one checkpoint, loaded twice
            name += "'"
        return name


def _keys(values: Iterable[Any]) -> list[str]:
    """The distinct names among them: a model may also be unset, or loaded already."""
    return list(dict.fromkeys(value for value in values if value and isinstance(value, str)))


def _wanted(task: Task) -> dict[str, Any]:
    """Each key that a task may call, and what its file or config says of it."""
    wanted = {key: key or task.specification.model_key for key in task.definition.model_keys()}
    return wanted | {key: task.config[key] for key in task.model_parameters}


def describe(source: LanguageModel | str, loading: dict[str, Any]) -> dict[str, Any]:
    """All that shapes a model's replies, without loading it. Threads and drafting do not: the bits are the same."""
    from metalchat_ref.loading import identify

    if isinstance(source, str):
        from metalchat_ref.kernels import NUMBA

        kernels = (loading.get("kernels") or NUMBA).describe()
        settings = {"precision": loading.get("precision", "auto"), "context": loading.get("context")}
        if loading.get("cache_bytes"):  # a small cache shortens the context
            settings["cache_bytes"] = loading["cache_bytes"]
        return identify(source) | settings | {"kernels": kernels}
    if not source.name:
        return {"name": uuid4().hex}  # nothing would tell it from the next model without a name, so it never resumes
    transformer = getattr(source, "transformer", None)
    if transformer is None or not ("/" in source.name or Path(source.name).is_dir()):
        return {"name": source.name}
    settings = {"precision": transformer.precision, "context": transformer.context}
    return identify(source.name) | settings | {"kernels": transformer.kernels.describe()}
