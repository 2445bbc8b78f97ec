"""One trial of one sample, from its row to its lines in samples.jsonl: solver, postprocessor, each scorer.

Read `solving/single_turn.py` and `scoring/strings.py` for the parts, and `run.py` for the whole run.
"""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass
from traceback import TracebackException
from typing import Any, NamedTuple, NoReturn

from pydantic import BaseModel

from metalchat_ref.errors import InputError
from solvers.calls import CUT, Calls
from solvers.dtypes import SolverOutput, SolverTrace, chat_output
from solvers.reading.schema import Definition
from solvers.snippets import user_traceback
from solvers.templates import BadRow


class Trial(NamedTuple):
    """The unit of work: it is run, stored and resumed as a whole."""

    task: str
    sample_id: Any
    number: int


class FirstCall(Exception):
    """Ends a rehearsal."""


def _stop(*call: Any) -> NoReturn:
    raise FirstCall


@dataclass
class Job:
    """A task that is ready to run."""

    definition: Definition
    config: dict[str, Any]
    models: dict[str, str]  # a key in the task -> a model's name; "" is the model under test
    sampling: dict[str, Any]

    def rehearse(self, sample: dict) -> None:
        """Run each part up to its first call to a model, to raise now what would be found only after generating.

        Scorers see an empty reply. Snippets may have effects, so they are left out.
        """
        solver, calls = self.definition.solver, Calls(_stop, self.sampling, (), self.models, {})
        try:
            sample = deepcopy(sample)
        except RecursionError:
            raise InputError("the row is nested too deeply") from None
        if solver and solver.type != "python":
            with suppress(FirstCall):
                solver.solve(sample, calls)
        if solver and solver.postprocessor:  # which may add the columns that scorers read
            return
        empty = SolverTrace(raw_outputs=[chat_output("")]) if solver else None
        for scorer in (scorer for scorer in self.definition.scorers if not scorer.type.startswith("python")):
            try:
                scorer.score(sample, empty, calls)
            except FirstCall:
                pass
            except InputError as error:
                if isinstance(error, BadRow) or not solver:  # else a real reply may do better
                    raise

    def run(self, trial: Trial, sample: dict, submit: Callable) -> list[str]:
        calls = Calls(submit, self.sampling, trial, self.models, self.config)
        errors: list[dict] = []
        rows: Sequence[tuple[dict, SolverOutput | None]] = [(deepcopy(sample), None)]  # snippets may change their copy
        if self.definition.solver:
            with recording(errors, "solver"):
                rows = self.definition.solver.run(rows[0][0], calls)

        reasons = [completion.finish_reason for _, completion in calls.finished()]
        cut = [reason for reason in reasons if reason in CUT]
        common = {
            "task": trial.task,
            "model": self.models.get(""),
            "sample_id": trial.sample_id,
            "trial": trial.number,
            "source_id": trial.sample_id,
            "part": 0,
            "parts": len(rows),
            "finish_reason": (cut or reasons or [None])[-1],
            "num_cut": len(cut),
        }
        lines = []
        for part, (row, result) in enumerate(rows):
            named = {"sample_id": f"{trial.sample_id}#{part}", "part": part} if len(rows) > 1 else {}
            lines.append(common | named | self._score(row, result, calls, list(errors)))
        with recording(errors := [], "score"):
            return [to_json(line) for line in lines or [common]]
        unwritable = {"parts": 1, "sample": sample, "solver_output": None, "scores": {}, "metadata": {}}
        return [to_json(common | unwritable | {"errors": errors})]

    def _score(self, sample: dict, output: SolverOutput | None, calls: Calls, errors: list[dict]) -> dict[str, Any]:
        scores, metadata = {}, {}
        for scorer in [] if errors else self.definition.scorers:
            if scorer.type != "python_all_samples":
                with recording(errors, "score", scorer=scorer.key):
                    score = scorer.score(sample, output, calls)
                    scores[scorer.key], metadata[scorer.key] = score.values, score.metadata
        return {"sample": sample, "solver_output": output, "scores": scores, "metadata": metadata, "errors": errors}


@contextmanager
def recording(errors: list[dict], stage: str, **place: str) -> Iterator[None]:
    """Note a failure and go on, even past a snippet's `exit()`. A real Ctrl-C reaches only the main thread."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
            raise
        message = str(TracebackException.from_exception(error, limit=0))  # `str(error)` can itself fail
        details = {"error_type": type(error).__name__, "message": message, "hint": user_traceback(error)}
        errors.append({"stage": stage, **place, **details})


def to_json(value: Any) -> str:
    """Strict JSON, whatever snippets and rows hold: NumPy's numbers become Python's, and NaN becomes null."""
    try:
        return json.dumps(value, default=_plain, allow_nan=False)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value, default=_plain), parse_constant=lambda _: None))


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else str(value)
