"""What all scorers share."""

from collections.abc import Iterable
from typing import Any, ClassVar, Literal

from solvers.calls import Calls
from solvers.dtypes.outputs import ChatCompletionInput, SampleScore, SolverOutput, reply_text
from solvers.scoring.metrics import Metric
from solvers.section import Labelled


class Scorer(Labelled):
    fields: ClassVar[tuple[str, ...]] = ()  # what metrics may read, where that is known in advance

    type: str
    key: str = ""
    purpose: Literal["score", "qa"] = "score"
    metrics: list[Metric] | None = None

    def score(self, sample: dict, output: SolverOutput | None, calls: Calls) -> SampleScore:
        raise NotImplementedError

    def check(self, sample: dict, solved: bool) -> None:
        """Render what can be rendered before anything is generated. `solved`: there will be a solver's output."""

    def model_keys(self) -> Iterable[str]:
        return []


def answer(output: SolverOutput | None) -> str:
    text = reply_text(output) if output else None
    if text is None:
        raise ValueError("there is no reply to score")
    return text


def variables(sample: dict, output: SolverOutput | None) -> dict[str, Any]:
    """What the templates and snippets of scorers may read, under today's names and older ones."""
    if output is None:
        return {"sample": sample}
    trace, messages = output.trace, output.messages
    asked = messages[:-1] if messages and messages[-1].role == "assistant" else messages
    return {
        "sample": sample,
        "solver_output": output,
        "model_output": output.output,
        "model_outputs": output.raw_outputs,
        "model_input": ChatCompletionInput(messages=asked),
        "input_prompt": trace.get_last_user_text(),
        "trace": trace,
        "messages": messages,
    }
