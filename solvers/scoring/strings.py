"""Scorers that compare text. They are exact: no trimming, no case folding. A `value` template can add either."""

import ast
import json
from typing import Literal

from metalchat_ref.errors import InputError
from solvers.calls import Calls
from solvers.dtypes.outputs import SampleScore, SolverOutput
from solvers.scoring.base import Scorer, answer, variables
from solvers.templates import Target, Template


class StringEquals(Scorer):
    fields = ("is_correct", "answer_gt", "answer_pred")

    type: Literal["string_equals"]
    ground_truth: Target
    value: Template | None = None

    def score(self, sample: dict, output: SolverOutput | None, calls: Calls) -> SampleScore:
        truth = self.ground_truth.render(sample=sample)
        given = self.value.render(**variables(sample, output)) if self.value else answer(output)
        return SampleScore(values={"is_correct": given == truth}, metadata={"answer_gt": truth, "answer_pred": given})

    def check(self, sample: dict, solved: bool) -> None:
        self.ground_truth.render(sample=sample)
        if not solved and not self.value:
            raise InputError("string_equals needs a value, since the task has no solver")


class MultipleChoice(Scorer):
    """The reply's first character is its choice."""

    fields = ("is_correct", "predicted_choice", "ground_truth_correct_choice", "completion_validity")

    type: Literal["string_equals_mcqa"]
    ground_truth_choice: Target
    choices: Template | None = None

    def score(self, sample: dict, output: SolverOutput | None, calls: Calls) -> SampleScore:
        truth, choices = self._question(sample)
        chosen = answer(output)[:1]
        metadata = {
            "predicted_choice": chosen,
            "ground_truth_correct_choice": truth,
            "ground_truth_choices": choices,
            "completion_validity": "unknown" if choices is None else "valid" if chosen in choices else "invalid",
        }
        return SampleScore(values={"is_correct": chosen == truth}, metadata=metadata)

    def check(self, sample: dict, solved: bool) -> None:
        self._question(sample)

    def _question(self, sample: dict) -> tuple[str, list[str] | None]:
        truth = self.ground_truth_choice.render(sample=sample)
        if len(truth) != 1:
            raise InputError(f"{self.ground_truth_choice.place}: the choice {truth!r} is not one character")
        if self.choices is None:
            return truth, None
        text = self.choices.render(sample=sample).strip()
        for read in (json.loads, ast.literal_eval):
            try:
                choices = read(text)
            except (ValueError, SyntaxError):
                continue
            if isinstance(choices, list | tuple):
                return truth, [str(choice) for choice in choices]
        raise InputError(f"{self.choices.place}: the choices {text!r} are not a list")
