"""Scorers that compare text. They are exact: no trimming, no case folding. A `value` template can add either."""

import ast
import json
from contextlib import suppress
from typing import Literal

from solvers.calls import Calls
from solvers.dtypes import SampleScore, SolverOutput
from solvers.scoring.base import Scorer, answer, variables
from solvers.templates import BadRow, Target, Template


class StringEquals(Scorer):
    fields = ("is_correct", "answer_gt", "answer_pred")

    type: Literal["string_equals"]
    ground_truth: Target
    value: Template | None = None

    def score(self, sample: dict, output: SolverOutput | None, calls: Calls) -> SampleScore:
        truth = self.ground_truth.render(sample=sample)
        given = self.value.render(**variables(sample, output)) if self.value else answer(output)
        return SampleScore(values={"is_correct": given == truth}, metadata={"answer_gt": truth, "answer_pred": given})


class MultipleChoice(Scorer):
    """The reply's first character is its choice."""

    fields = ("is_correct", "predicted_choice", "ground_truth_correct_choice", "completion_validity")

    type: Literal["string_equals_mcqa"]
    ground_truth_choice: Target
    choices: Target | None = None

    def score(self, sample: dict, output: SolverOutput | None, calls: Calls) -> SampleScore:
        truth, chosen = self.ground_truth_choice.render(sample=sample), answer(output)[:1]
        if len(truth) != 1:
            raise BadRow(f"{self.ground_truth_choice.place}: the choice {truth!r} is not one character")
        choices = _read_list(self.choices, sample) if self.choices else None
        metadata = {
            "predicted_choice": chosen,
            "ground_truth_correct_choice": truth,
            "ground_truth_choices": choices,
            "completion_validity": "unknown" if choices is None else "valid" if chosen in choices else "invalid",
        }
        return SampleScore(values={"is_correct": chosen == truth}, metadata=metadata)


def _read_list(template: Target, sample: dict) -> list[str]:
    text = template.render(sample=sample).strip()
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            if isinstance(choices := read(text), list | tuple):
                return [str(choice) for choice in choices]
    raise BadRow(f"{template.place}: the choices {text!r} are not a list")
