import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers.scoring.python import as_score
from tests.solvers.support import StandIn, numbered, python_scorer, solve, values


@given(st.dictionaries(st.text(), st.integers() | st.text()))
def test_flat_and_nested_results_agree(scores):
    assert as_score(scores).values == as_score({"scores": scores, "metadata": {"why": 1}}).values == scores


@pytest.mark.parametrize(
    "source",
    [
        "def compute_scores(sample, output): return {'ok': output.messages[-1]['content'] == sample['a']}",
        "async def compute_scores(row, out): return {'ok': out.trace.get_last_assistant_text() == row['a']}",
        "import numpy\ndef compute_scores(sample): return {'ok': numpy.bool_(sample['q'] == sample['a']), 'why': 'x'}",
        """def compute_scores(sample, model_input, model_output):
            assert model_input["messages"][-1]["role"] == "user"
            return {"ok": model_output["choices"][0]["message"]["content"] == sample["a"]}""",
    ],
)
def test_each_generation_of_signature_is_scored(tmp_path, source):
    assert values(solve(tmp_path, {"scorers": [python_scorer(source, metrics=[])]})) == {"ok_mean": 2 / 3}


@pytest.mark.parametrize("result", ["True", "{'x': float('nan')}"])
def test_what_is_no_score_is_an_error(tmp_path, result):
    scorer = python_scorer(f"def compute_scores(sample): return {result}")
    assert solve(tmp_path, {"scorers": [scorer]}).summary["num_errors"] == 3


def test_scores_of_all_samples_follow_the_limit_and_never_regenerate(tmp_path):
    source = "def compute_scores(samples): return [{'size': len(samples)}] * min(len(samples), 4)"
    definition, model = {"scorers": [python_scorer(source, type="python_all_samples")]}, StandIn()
    for limit, expected, errors in [(2, {"size_mean": 2}, 0), (5, {}, 5), (5, {}, 5), (4, {"size_mean": 4}, 0)]:
        result = solve(tmp_path, definition, numbered(5), model, limit=limit)
        assert (values(result), result.summary["num_errors"]) == (expected, errors)
    assert len(model.seen) == 5
