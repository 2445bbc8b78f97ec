"""Scorers that ask a model. A judge is greedy whatever the run's temperature, so that it adds no noise of its own."""

import json
import re
from typing import Literal, Unpack

from pydantic import Field, model_validator

from metalchat_ref.generation.messages import ChatMessage, Instructions
from metalchat_ref.generation.options import SamplingOptions
from metalchat_ref.generation.request import Completion
from solvers.calls import CUT, ModelClient
from solvers.dtypes import SampleScore, SolverOutput
from solvers.reading.options import Text
from solvers.reading.rows import Row
from solvers.reading.templates import Template
from solvers.scoring.base import Scorer, variables

NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)"
VERDICT = re.compile(
    rf"(?:[\w ]*(?:score|rating)(?: is|:| =)?)?\s*({NUMBER})(?:\s*(?:/|out of)\s*({NUMBER}))?\.?", re.I
)
OBJECT = re.compile(r'\{\s*"')
ANNOUNCED = re.compile(r"(verdict|score|rating|result)( is|:)\W*$", re.I)
# Told only to give a number, a judge says 0 for "no idea". A word to say instead, such as Unknown, spoils real scores.
WAY_OUT = "If you are given nothing to judge, say so instead."
# The number has no bounds and may be null: a judge that had to pick one on the scale would say 0 for "no idea".
SCORE_SCHEMA = {
    "type": "object",
    "properties": {"score": {"type": ["number", "null"]}},
    "required": ["score"],
    "additionalProperties": False,
}


class Judge(Scorer):
    model_key: str = "judge"
    user_prompt: Template
    system_prompt: Template | None = None
    use_structured_outputs: bool = False  # for a number: a choice of labels is always constrained

    def ask(
        self, known: dict[str, object], client: ModelClient, form: str, **options: Unpack[SamplingOptions]
    ) -> Completion:
        """`form` tells the judge how to reply. A task's own system prompt does that itself, but knows of no schema."""
        system: str = Instructions(f"You are a fair judge. {form}")
        if self.system_prompt:
            system = self.system_prompt.render(**known) + (f"\n\n{form}" if "schema" in options else "")
        prompt: list[ChatMessage] = [
            {"role": "system", "content": system},
            {"role": "user", "content": self.user_prompt.render(**known)},
        ]
        return client.submit(self.model_key, prompt, **options).result()

    def choose(self, known: dict[str, object], client: ModelClient, labels: list[str]) -> str:
        """The engine may only write one of the labels, so even a small judge gives a verdict that can be read."""
        room = 1 + max(len(label.encode()) for label in labels)  # a token is a byte at least, so no label is cut
        form = f"Reply with one of: {', '.join(labels)}."
        verdict = self.ask(known, client, form, choices=labels, max_tokens=room, thinking=False).text
        if verdict not in labels:
            raise ValueError(f"the judge's verdict {verdict!r} is none of its labels")
        return verdict


class Labeler(Judge):
    fields = ("label",)
    default_metric = "frequency"

    type: Literal["labeler_via_model"]
    valid_labels: list[Text] = []

    def score(self, sample: Row, output: SolverOutput | None, client: ModelClient) -> SampleScore:
        known = variables(sample, output)
        if self.valid_labels:
            return SampleScore(values={"label": self.choose(known, client, self.valid_labels)})
        reply = self.ask(known, client, "Reply with only a short label.")
        if reply.finish_reason in CUT or not reply.text.strip():
            raise ValueError(f"the judge gave no whole label: {reply.text!r:.300}")
        return SampleScore(values={"label": reply.text.strip()})


class JudgeClassifier(Judge):
    fields = ("is_correct", "prediction")

    type: Literal["model_as_a_judge_classifier"]
    correct_labels: list[str] = Field(min_length=1)
    incorrect_labels: list[str] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct(self) -> "JudgeClassifier":
        if set(self.correct_labels) & set(self.incorrect_labels) or "" in self.correct_labels + self.incorrect_labels:
            raise ValueError("each label must be some text, and either correct or incorrect")
        return self

    def score(self, sample: Row, output: SolverOutput | None, client: ModelClient) -> SampleScore:
        verdict = self.choose(variables(sample, output), client, self.correct_labels + self.incorrect_labels)
        return SampleScore(values={"is_correct": verdict in self.correct_labels}, metadata={"prediction": verdict})


class JudgeScorer(Judge):
    fields = ("score", "reply")

    type: Literal["model_as_a_judge_scorer"]
    score_min: float = 0
    score_max: float = 1

    @model_validator(mode="after")
    def _ordered(self) -> "JudgeScorer":
        if self.score_min >= self.score_max:
            raise ValueError("score_min must be less than score_max")
        return self

    def score(self, sample: Row, output: SolverOutput | None, client: ModelClient) -> SampleScore:
        low, high = self.score_min, self.score_max
        known = variables(sample, output)
        scale = f"a number from {low:g} to {high:g}"
        if self.use_structured_outputs:
            form = f'Reply with JSON. Its "score" is {scale}, or null if you cannot tell.'
            reply = self.ask(known, client, form, schema=SCORE_SCHEMA)
        else:
            reply = self.ask(known, client, f"Reply with only {scale}. {WAY_OUT}")
        # The last line of a reply that was cut short may be the 1 of a 10.
        text = reply.text.rpartition("\n")[0] if reply.finish_reason in CUT else reply.text
        number = read_number(text, high)
        if number is None or not low <= number <= high:
            raise ValueError(f"the judge gave no number from {low:g} to {high:g}: {reply.text!r:.300}")
        return SampleScore(values={"score": (number - low) / (high - low)}, metadata={"reply": reply.text})


def read_number(reply: str, top: float) -> float | None:
    """The judge's one verdict: the `score` of a JSON object, or a line such as "7" or "Score: 7/10".

    The text under judgement may hold a score of its own, and the judge may quote it. So two that differ are no verdict,
    and nor is an object in the middle of a sentence.
    """
    verdicts, quoted = set(), set()
    prose = ""
    while found := OBJECT.search(reply):
        try:
            fields, end = json.JSONDecoder().raw_decode(reply, found.start())
            score = float(str(fields["score"])) if "score" in fields else None
        except (ValueError, RecursionError):
            return None  # what follows may be nested in it
        before = reply[: found.start()]
        prose += before + "\n"
        reply = reply[end:]
        if score is not None and _is_quoted(before.rpartition("\n")[2], reply.partition("\n")[0]):
            quoted.add(score)
        elif score is not None:
            verdicts.add(score)
    for line in (prose + reply).splitlines():
        verdict = VERDICT.fullmatch(line.replace("*", "").strip())
        if verdict and float(verdict[2] or top) == top:
            verdicts.add(float(verdict[1]))
    return verdicts.pop() if len(verdicts) == 1 and quoted <= verdicts else None


def _is_quoted(before: str, after: str) -> bool:
    """Of an object, by the text on either side of it in its line."""
    return bool(before.strip("` \t") and after.strip("` \t\r")) and not ANNOUNCED.search(before)
