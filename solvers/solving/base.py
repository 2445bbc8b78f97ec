"""What all solvers share. A solver is a plain function of a sample, in a thread of its own: it may wait."""

from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Literal

from solvers.calls import Calls
from solvers.dtypes.outputs import SingleSolverOutput, SolverOutput, SolverTrace, TraceFormat
from solvers.section import Section
from solvers.snippets import Snippet


class Postprocess(Snippet):
    name = "postprocess"


class Postprocessor(Section):
    type: Literal["python"] = "python"
    postprocess_snippet: Postprocess

    def split(self, sample: dict, output: SolverOutput) -> list[tuple[dict, SolverOutput]]:
        """The rows to score in the place of this one: any number of them."""
        pairs = self.postprocess_snippet(sample=sample, solver_output=output)
        pairs = list(pairs) if isinstance(pairs, Iterable) else [pairs]
        if not all(map(_is_pair, pairs)):
            raise TypeError("postprocess must return a list of (sample, solver_output) pairs")
        return pairs


def _is_pair(pair: Any) -> bool:
    match pair:
        case (dict(), SolverTrace() | SingleSolverOutput()):
            return True
    return False


class FirstCall(Exception):
    """Ends a rehearsal."""


class Solver(Section):
    postprocessor: Postprocessor | None = None
    message_format: TraceFormat = "open_responses"

    def solve(self, sample: dict, calls: Calls) -> SolverTrace:
        raise NotImplementedError

    def model_keys(self) -> Iterable[str]:
        """The models that it may call; "" is the one under test."""
        return [""]

    def check(self, sample: dict) -> None:
        """Rehearse up to the first call to a model, so that a missing column is found before anything is generated."""

        def stop(*_: Any) -> Future:
            raise FirstCall

        with suppress(FirstCall):
            self.solve(sample, Calls(stop, {"seed": 0}, (), dict.fromkeys(self.model_keys(), ""), {}))

    def run(self, sample: dict, calls: Calls) -> SolverOutput:
        trace = self.solve(sample, calls)
        trace.direct_ios = trace.direct_ios or calls.direct_ios()
        if self.message_format == "latticeflow":
            return SingleSolverOutput(messages=trace.messages, output=trace.output, direct_ios=trace.direct_ios)
        return trace
