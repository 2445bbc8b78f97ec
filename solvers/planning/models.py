"""Which model plays each role of a task.

A key in a file names a hosted model, and those are never contacted. Only the user can name a server, as NAME@URL.
"""

import threading
from collections.abc import Iterable
from pathlib import Path
from typing import TypeGuard
from uuid import uuid4

from metalchat_ref import DEFAULT_MODEL, kernels, loading
from metalchat_ref.errors import InputError, listed, warn
from metalchat_ref.generation.model import Model
from metalchat_ref.loading import LoadOptions
from metalchat_ref.model.weights import Precision
from metalchat_ref.repository.calibration import RECIPE
from solvers.calls import UNDER_TEST
from solvers.planning.remote import Address, RemoteModel, read_keys
from solvers.planning.spec import ModelInfo
from solvers.planning.tasks import TaskSpec

ModelSource = str | Path | Model  # a name or a folder to load, NAME@URL, or a model that is loaded already
DEFAULT_JUDGE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"  # the smaller ones say Yes to everything

_lock = threading.Lock()  # a cluster worker's threads share their models


class Models:
    """The models of a run, by name. Each loads when it is first called."""

    def __init__(self, options: LoadOptions) -> None:
        self.options = options
        self.sources: dict[str, str | Model] = {}
        self.servers: dict[str, RemoteModel] = {}
        self.under_test: set[str] = set()
        self.precisions: dict[str, Precision] = {}  # of those that are compared at several

    def allow_servers(self, given: list[object], key_variables: list[tuple[str, str]]) -> None:
        """Take the NAME@URLs among the values that the user gave. Nothing is sent until a model is called."""
        addresses = {value: Address.parse(value) for value in given if is_url(value)}
        keys = read_keys(key_variables, {address.host for address in addresses.values()})
        self.servers = {text: RemoteModel(address, keys.get(address.host)) for text, address in addresses.items()}

    def add(self, source: ModelSource) -> str:
        if is_url(source) and source not in self.servers:
            raise InputError("a file names a model by its URL, and only one that is given with --model is contacted")
        known = str(source) if isinstance(source, str | Path) else source
        name = known if isinstance(known, str) else known.name or "unnamed"
        while self.sources.setdefault(name, known) != known:  # one checkpoint, loaded twice
            name += "'"
        return name

    def at_precisions(self, name: str, precisions: list[Precision]) -> list[str]:
        """A name for the model at each precision. One that is loaded already, or on a server, has only its own."""
        source = self.sources[name]
        if not isinstance(source, str) or name in self.servers:
            return [name]
        variants = {f"{name} ({precision})": precision for precision in precisions}
        self.precisions |= variants
        self.sources |= dict.fromkeys(variants, source)
        return list(variants)

    def options_for(self, name: str) -> LoadOptions:
        """A revision and a draft belong to the model under test, and would not fit a judge."""
        if name in self.precisions:
            return {**self.options, "precision": self.precisions[name]}
        if name in self.under_test:
            return self.options
        return {**self.options, "revision": None, "draft": False if self.options.get("draft") is False else None}

    def load(self, name: str) -> Model:
        with _lock:
            source = self.sources[name]
            if isinstance(source, str):
                source = self.sources[name] = loading.load(source, **self.options_for(name))
            return source

    def describe(self, name: str) -> ModelInfo:
        """All that shapes a model's replies, without loading it. Threads and drafting do not: the bits are the same."""
        if name in self.servers:
            return {"name": self.servers[name].address.model, "url": self.servers[name].address.url}
        source = self.sources[name]
        if isinstance(source, str):
            options = self.options_for(name)
            info = loading.identify(source, revision=options.get("revision"))
            info |= {**_precision(options.get("precision", "auto")), "context": options.get("context")}
            if options.get("cache_bytes"):  # a small cache shortens the context
                info["cache_bytes"] = options["cache_bytes"]
            return info | {"kernels": (options.get("kernels") or kernels.NUMBA).describe()}
        identify = getattr(source, "identify", None)
        if not identify:  # it was not made by `load`
            return {"name": source.name or uuid4().hex}  # one without a name could be any other, so it never resumes
        transformer = source.transformer
        settings = {**_precision(transformer.precision), "context": transformer.context}
        return identify() | settings | {"kernels": transformer.kernels.describe()}


class Roles:
    """Binds each role to a model, by what the user and the files say."""

    def __init__(
        self, models: Models, given: list[tuple[str, ModelSource]], named_by_user: list[object], tasks: list[TaskSpec]
    ) -> None:
        """`given` has the (KEY, NAME) of each `--model`; without a KEY, it is the model under test."""
        self.models = models
        self.given = dict(given)
        self.named_by_user = named_by_user
        self.stand_ins: dict[str, str] = {}
        if len(self.given) < len(given):
            raise InputError("--model is given twice for one key")

        named = [name for task in tasks for pair in task.models.items() for name in pair]
        known = _keys(named + [task.specification.model_key for task in tasks])
        if unknown := [key for key in self.given if key != UNDER_TEST and key not in known]:
            raise InputError(f"--model {unknown[0]}=...: no model has that key; the keys are {listed(known)}")
        tested = _keys(task.models.get(UNDER_TEST) for task in tasks)
        unmapped = [key for key in tested if key not in self.given]
        if len(tested) > 1 and any(UNDER_TEST in self.given or self._is_hosted(key) for key in unmapped):
            raise InputError(f"the models {listed(tested)} are all under test; give each with --model KEY=NAME")

    def bind(self, task: TaskSpec) -> dict[str, str]:
        """The name of the model in each of the task's roles."""
        names = {role: self._bind(task, role, value) for role, value in task.models.items()}
        if UNDER_TEST in names:
            self.models.under_test.add(names[UNDER_TEST])
            if any(names[role] == names[UNDER_TEST] for role in task.judges):
                warn(f"{names[UNDER_TEST]} judges its own replies")
        return names

    def _bind(self, task: TaskSpec, role: str, value: ModelSource | None) -> str:
        for key in _keys([role, value]):
            if key in self.given:
                return self._stand_in(key, self.given[key])
        tested = task.specification.model_key
        if self._is_hosted(value):
            if UNDER_TEST not in self.given:
                flags = f"--model '{value}=NAME', or a single --model NAME"
                raise InputError(f"{task.path}: {value!r} is a hosted model; name a local stand-in with {flags}")
            is_judge = role in task.judges and value != tested
            return self._default_judge(str(value)) if is_judge else self._stand_in(str(value), self.given[UNDER_TEST])
        if role == UNDER_TEST:
            return self.models.add(self.given.get(UNDER_TEST, value or DEFAULT_MODEL))
        if value:
            return self.models.add(value)
        if role in task.judges:
            return self._default_judge(role)
        return self._stand_in(role, self.models.sources[self._bind(task, UNDER_TEST, tested)])

    def _is_hosted(self, value: object) -> bool:
        """A key has no slash, or has a provider's `$`. What the user typed is a name."""
        if is_url(value):
            return False
        return isinstance(value, str) and ("$" in value or not ("/" in value or value in self.named_by_user))

    def _default_judge(self, key: str) -> str:
        return self._stand_in(key, DEFAULT_JUDGE, f" (3.4 GB, downloaded once); --model '{key}=NAME' picks another")

    def _stand_in(self, key: str, source: ModelSource, advice: str = "") -> str:
        name = self.models.add(source)
        if self.stand_ins.get(key) != name:
            warn(f"{name} stands in for {key}{advice}")
            self.stand_ins[str(key)] = name
        return name


def is_url(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and "://" in value


def _precision(name: str) -> ModelInfo:
    """q4 once named other weights, and a run that was begun with those must not go on with these."""
    return {"precision": name, "q4_recipe": RECIPE} if name == "q4" else {"precision": name}


def _keys(values: Iterable[object]) -> list[str]:
    """The distinct names among them: a model may also be unset, or loaded already."""
    return list(dict.fromkeys(value for value in values if value and isinstance(value, str)))
