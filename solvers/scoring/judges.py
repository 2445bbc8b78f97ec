"""Scorers that ask a model. A judge is greedy whatever the run's temperature, so that it adds no noise of its own."""

import json
import re
from contextlib import suppress
from typing import Any, Literal

from pydantic import Field, model_validator

from solvers.calls import CUT, Calls
from solvers.dtypes import SampleScore, SolverOutput
from solvers.scoring.base import Scorer, variables
from solvers.templates import Template

NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)"
VERDICT = re.compile(
    rf"(?:[\w ]*(?:score|rating)(?: is|:| =)?)?\s*({NUMBER})(?:\s*(?:/|out of)\s*({NUMBER}))?\.?", re.I
)


class Judge(Scorer):
    model_key: str = ""  # the model under test, if none
    user_prompt: Template
    system_prompt: Template | None = None
    use_structured_outputs: bool = False  # a hosted model's switch: the classifier here is always constrained

    def ask(self, known: dict[str, Any], calls: Calls, form: str, **options: Any) -> Any:
        system = self.system_prompt.render(**known) if self.system_prompt else f"You are a fair judge. {form}"
        prompt = [{"role": "system", "content": system}, {"role": "user", "content": self.user_prompt.render(**known)}]
        return calls.start(self.model_key, prompt, temperature=0.0, **options).result()


class JudgeClassifier(Judge):
    """The engine may only write one of the labels, so even a small judge gives a verdict that can be read."""

    fields = ("is_correct", "prediction")

    type: Literal["model_as_a_judge_classifier"]
    correct_labels: list[str] = Field(min_length=1)
    incorrect_labels: list[str] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct(self) -> "JudgeClassifier":
        if set(self.correct_labels) & set(self.incorrect_labels) or "" in self.correct_labels + self.incorrect_labels:
            raise ValueError("each label must be some text, and either correct or incorrect")
        return self

    def score(self, sample: dict, output: SolverOutput | None, calls: Calls) -> SampleScore:
        labels = self.correct_labels + self.incorrect_labels
        room = 1 + max(len(label.encode()) for label in labels)  # a token is a byte at least, so no label is cut
        form = f"Reply with one of: {', '.join(labels)}."
        verdict = self.ask(variables(sample, output), calls, form, choices=labels, max_tokens=room).text
        if verdict not in labels:
            raise ValueError(f"the judge's verdict {verdict!r} is none of its labels")
        return SampleScore(values={"is_correct": verdict in self.correct_labels}, metadata={"prediction": verdict})


class JudgeScorer(Judge):
    """It is not held to its scale: a small model that has no number to give would then pick the lowest."""

    fields = ("score", "reply")

    type: Literal["model_as_a_judge_scorer"]
    score_min: float = 0
    score_max: float = 1

    @model_validator(mode="after")
    def _ordered(self) -> "JudgeScorer":
        if self.score_min >= self.score_max:
            raise ValueError("score_min must be less than score_max")
        return self

    def score(self, sample: dict, output: SolverOutput | None, calls: Calls) -> SampleScore:
        low, high = self.score_min, self.score_max
        reply = self.ask(variables(sample, output), calls, f"Reply with only a number from {low:g} to {high:g}.")
        # The last line of a reply that was cut short may be the 1 of a 10.
        number = read_number(reply.text.rpartition("\n")[0] if reply.finish_reason in CUT else reply.text, high)
        if number is None or not low <= number <= high:
            raise ValueError(f"the judge gave no number from {low:g} to {high:g}: {reply.text!r:.300}")
        return SampleScore(values={"score": (number - low) / (high - low)}, metadata={"reply": reply.text})


def read_number(reply: str, top: float) -> float | None:
    """The `score` of a JSON object, or the one number that stands on a line as a verdict: "7", "Score: 7/10"."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return float(str(json.JSONDecoder().raw_decode(reply, reply.index("{"))[0]["score"]))
    lines = [VERDICT.fullmatch(line.replace("*", "").strip()) for line in reply.splitlines()]
    numbers = {float(line[1]) for line in lines if line and float(line[2] or top) == top}
    return numbers.pop() if len(numbers) == 1 else None
