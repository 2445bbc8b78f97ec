"""What all solvers share. A solver is a plain function of a sample, in a thread of its own: it may wait."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from solvers.calls import Calls
from solvers.dtypes import SingleSolverOutput, SolverOutput, SolverTrace, TraceFormat
from solvers.section import Section
from solvers.snippets import Snippet


class Postprocessor(Section):
    type: Literal["python"] = "python"
    postprocess_snippet: Snippet

    def split(self, sample: dict, output: SolverOutput) -> list[tuple[dict, SolverOutput]]:
        """The rows to score in the place of this one: any number of them."""
        pairs, rows = self.postprocess_snippet(sample=sample, solver_output=output), []
        for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
            match pair:
                case dict() as row, SolverTrace() | SingleSolverOutput() as result:
                    rows.append((row, result))
                case _:
                    raise TypeError("postprocess must return a list of (sample, solver_output) pairs")
        return rows


class Solver(Section):
    model_key: ClassVar[str | None] = ""  # the model under test

    postprocessor: Postprocessor | None = None
    message_format: TraceFormat = "open_responses"

    def solve(self, sample: dict, calls: Calls) -> SolverTrace:
        raise NotImplementedError

    def run(self, sample: dict, calls: Calls) -> list[tuple[dict, SolverOutput]]:
        """The rows to score."""
        trace = self.solve(sample, calls)
        trace.direct_ios = trace.direct_ios or calls.direct_ios()
        output: SolverOutput = trace
        if self.message_format == "latticeflow":
            output = SingleSolverOutput(messages=trace.messages, output=trace.output, direct_ios=trace.direct_ios)
        return self.postprocessor.split(sample, output) if self.postprocessor else [(sample, output)]
