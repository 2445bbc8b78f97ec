"""A trial's results as lines of samples.jsonl, and back. Read `folder.py` next."""

import json
from collections import defaultdict
from dataclasses import replace
from typing import NotRequired, TypedDict

from metalchat_ref.files import JSON
from solvers.calls import log_entry
from solvers.dtypes import SampleScore, SingleSolverOutput, SolverOutput, SolverTrace
from solvers.dtypes.plain import to_json
from solvers.reading.rows import Row
from solvers.sample import SampleError, SampleId, SampleResult, Trial, describe

WHOLE_DATASET = "dataset"  # the stage of a `python_all_samples` error. No trial is to blame, so none is scored again.


class StoredRow(TypedDict):
    task: str
    model: str | None
    sample_id: SampleId
    trial: int
    source_id: SampleId
    part: int
    parts: int
    finish_reason: str | None
    num_cut: int
    sample: dict[str, JSON]
    solver_output: JSON
    scores: dict[str, dict[str, JSON]]
    metadata: dict[str, JSON]
    errors: list[SampleError]
    thoughts: NotRequired[list[dict[str, str]]]
    excluded: NotRequired[list[str]]  # the actions that leave it out of the metrics


def to_lines(results: list[SampleResult], row: Row) -> list[str]:
    """Of one trial, whose dataset's row is `row`."""
    try:
        return [to_json(_stored(result, part, len(results))) for part, result in enumerate(results)]
    except Exception as error:  # a solver left something in its output that JSON cannot hold
        failed = replace(results[0], sample=row, output=None, scores={}, errors=[describe(error, "solver")])
        return [to_json(_stored(failed, 0, 1))]


def _stored(result: SampleResult, part: int, parts: int) -> StoredRow:
    task, sample_id, number = result.trial
    stored: StoredRow = {
        "task": task,
        "model": result.model,
        "sample_id": f"{sample_id}#{part}" if parts > 1 else sample_id,
        "trial": number,
        "source_id": sample_id,
        "part": part,
        "parts": parts,
        "finish_reason": result.finish_reason,
        "num_cut": result.num_cut,
        "sample": result.sample,
        "solver_output": result.output,
        "scores": {key: score.values for key, score in result.scores.items()},
        "metadata": {key: score.metadata for key, score in result.scores.items()},
        "errors": result.errors,
    }
    if result.thoughts:
        stored["thoughts"] = result.thoughts
    return stored


def trial_of(stored: StoredRow) -> Trial:
    return Trial(stored["task"], stored["source_id"], stored["trial"])


def score_of(stored: StoredRow, scorer: str) -> SampleScore:
    return SampleScore(values=stored["scores"][scorer], metadata=stored["metadata"].get(scorer))


def scores_by_sample(rows: list[StoredRow], scorer: str) -> dict[tuple[SampleId, int], list[SampleScore]]:
    """For each part of each sample, the scores of its trials that count."""
    by_sample = defaultdict(list)
    for row in rows:
        if scorer in row["scores"] and "excluded" not in row:
            by_sample[row["source_id"], row["part"]].append(score_of(row, scorer))
    return by_sample


def without_scores(line: str) -> str:
    """A row that waits to be scored again looks like one whose scorer failed, and resumes in the same way."""
    waiting = {"stage": "score", "error_type": "NotScored", "message": "the scorers have changed", "hint": ""}
    return json.dumps(json.loads(line) | {"scores": {}, "metadata": {}, "errors": [waiting]})


def from_line(line: str, row: Row) -> SampleResult:
    """What the solver made of the dataset's `row`, ready to be scored."""
    stored: StoredRow = json.loads(line)
    return SampleResult(
        trial=trial_of(stored),
        model=stored["model"],
        sample=restored(stored["sample"], row),
        output=_output(stored["solver_output"]),
        finish_reason=stored["finish_reason"],
        num_cut=stored["num_cut"],
        thoughts=stored.get("thoughts", []),
    )


def restored(sample: dict[str, JSON], row: Row) -> Row:
    """JSON forgets how a value was typed, so each one that no snippet changed is taken from the dataset's row."""
    unchanged = {key: row[key] for key in sample if key in row and to_json(row[key]) == to_json(sample[key])}
    return Row.of(sample | unchanged, row.keys_in_file)


def _output(stored: JSON) -> SolverOutput | None:
    if stored is None:
        return None
    output = SolverTrace.model_validate(stored) if "trace" in stored else SingleSolverOutput.model_validate(stored)
    output.direct_ios = [log_entry(entry) if isinstance(entry, dict) else entry for entry in output.direct_ios]
    return output
