import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers.dtypes import SampleScore
from solvers.scoring.trials import Function, Trials
from tests.solvers.support import EQUALS, solve


def test_the_published_example():
    passes = [True, True, True, False, False]
    assert Function(function="pass@k", k=5)(passes) == pytest.approx(0.98976)
    assert Function(function="pass^k", k=5)(passes) == pytest.approx(0.07776)


@given(passes=st.lists(st.booleans(), min_size=1, max_size=4), k=st.integers(1, 5))
def test_pass_rates_count_draws_with_replacement(passes, k):
    draws = list(itertools.product(passes, repeat=k))
    assert Function(function="pass@k", k=k)(passes) == pytest.approx(sum(map(any, draws)) / len(draws))
    assert Function(function="pass^k", k=k)(passes) == pytest.approx(sum(map(all, draws)) / len(draws))


def test_folding_averages_numbers_and_keeps_labels():
    trials = Trials(score_aggregators=[{"score_name": "n", "aggregator": {"function": "max", "score_name": "best"}}])
    scores = [SampleScore(values={"n": n, "label": label}) for n, label in [(1, "a"), (4, "b")]]
    assert trials.fold(scores).values == {"n": 2.5, "n.mean": 2.5, "best": 4, "label": ["a", "b"]}


def test_n_counts_samples_not_trials(tmp_path):
    scorer = EQUALS | {"metrics": [{"type": "mean", "field": "is_correct.mean"}]}
    result = solve(tmp_path, {"scorers": [scorer], "trials": {"num_trials": 4}})
    assert (result.summary["num_total"], result.metrics[0]["n"], result.metrics[0]["value"]) == (12, 3, 2 / 3)
