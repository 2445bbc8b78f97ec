"""Each stage against its definition, written the slow way in float64."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from metalchat_ref import InputError
from metalchat_ref.generation.samplers import (
    Candidates,
    Choices,
    MinP,
    Multinomial,
    RepetitionPenalty,
    Sequential,
    Temperature,
    TopK,
    TopP,
    greedy,
)

pytestmark = pytest.mark.filterwarnings("error")
scores = st.floats(-60, 60).map(lambda x: round(x, 2)) | st.integers(-2, 2)  # the second makes ties
logit_lists = st.lists(scores, min_size=1, max_size=40)
unit = st.floats(0, 1)
stages = st.one_of(
    st.builds(Temperature, st.floats(0, 1e6, exclude_min=True)),
    st.builds(RepetitionPenalty, st.floats(1e-6, 1e6)),
    st.builds(TopK, st.integers(0, 50)),
    st.builds(TopP, unit),
    st.builds(MinP, unit),
)


def offer(logits, history=()):
    return Candidates(np.array(logits, np.float32), np.arange(len(logits)), list(history))


def probabilities(logits):
    weights = np.exp(np.array(logits, np.float64) - max(logits))
    return weights / weights.sum()


def ranked(logits):
    return sorted(range(len(logits)), key=lambda i: -logits[i])


@given(logit_lists, st.integers(0, 50))
def test_top_k_keeps_the_k_best_and_zero_keeps_all(logits, k):
    assert TopK(k)(offer(logits)).ids.tolist() == (ranked(logits)[:k] if k else list(range(len(logits))))
    assert greedy(offer(logits)).ids.tolist() == ranked(logits)[:1]


@given(logit_lists, unit)
def test_top_p_keeps_the_fewest_that_reach_p(logits, p):
    order = ranked(logits)
    masses = np.cumsum(probabilities(logits)[order])
    assume(np.abs(masses - p).min() > 1e-5)
    assert sorted(TopP(p)(offer(logits)).ids) == sorted(order[: np.count_nonzero(masses < p) + 1])


@pytest.mark.parametrize("shift", [0, 7.3, -20])
@pytest.mark.parametrize(("p", "kept"), [(0, 1), (1e-9, 1), (0.5, 1), (0.6, 2), (0.75, 2), (0.76, 3), (1, 4)])
def test_top_p_at_its_edges(p, kept, shift):
    assert TopP(p)(offer(np.log([0.5, 0.25, 0.125, 0.125]) + shift)).ids.tolist() == list(range(kept))


@pytest.mark.parametrize("p", [0.1, 0.9, 0.999])
@pytest.mark.parametrize("spread", [0.01, 1, 5])
def test_top_p_over_a_whole_vocabulary(p, spread):
    logits = np.random.default_rng(0).normal(0, spread, 150_000).astype(np.float32)
    kept = probabilities(logits)[TopP(p)(offer(logits)).ids]
    assert kept.sum() - kept.min() - 1e-5 < p < kept.sum() + 1e-5
    assert np.count_nonzero(probabilities(logits) > kept.min() * (1 + 1e-6)) < len(kept)


@given(logit_lists, unit)
def test_min_p_is_relative_to_the_best(logits, p):
    ratios = probabilities(logits) / probabilities(logits).max()
    kept = set(MinP(p)(offer(logits)).ids.tolist())
    assert set(np.flatnonzero(ratios > p * 1.001 + 1e-37)) <= kept <= set(np.flatnonzero(ratios >= p * 0.999 - 1e-37))


@given(logit_lists, st.floats(0.1, 10))
def test_temperature_raises_probabilities_to_a_power(logits, temperature):
    found = probabilities(Temperature(temperature)(offer(logits)).logits)
    assert np.allclose(found, probabilities([logit / temperature for logit in logits]), atol=1e-4)


@given(logit_lists, st.floats(0.5, 3), st.lists(st.integers(0, 45)))
def test_the_penalty_applies_once_to_each_token_seen(logits, penalty, history):
    wanted = [(x / penalty if x > 0 else x * penalty) if i in history else x for i, x in enumerate(logits)]
    assert np.allclose(RepetitionPenalty(penalty)(offer(logits, history)).logits, wanted)
    after = Sequential([TopK(3), RepetitionPenalty(penalty)])(offer(logits, history))
    assert np.allclose(after.logits, np.array(wanted)[after.ids])


@given(logit_lists, st.lists(stages, max_size=3, unique_by=type), st.integers())
def test_any_pipeline_draws_one_candidate_and_leaves_its_input_alone(logits, pipeline, seed):
    candidates = offer([*logits, -np.inf], [0, 1])
    candidates.logits.flags.writeable = candidates.ids.flags.writeable = False
    sampler = Sequential([*sorted(pipeline, key=lambda stage: type(stage) is Temperature), Multinomial(seed)])
    (token,) = sampler(candidates).ids
    assert token < len(logits) and sampler(candidates).ids == [token]


@pytest.mark.parametrize("vary", ["seed", "position"])
def test_draws_follow_the_probabilities(vary):
    chances, draws = np.array([0.05, 0.5, 0.15, 0.3]), 4000
    candidates = offer(np.log(chances))
    places = [(i, 3) if vary == "seed" else (3, i) for i in range(draws)]
    drawn = np.array([Multinomial(seed)(candidates._replace(history=range(at))).ids[0] for seed, at in places])
    counts, expected = np.bincount(4 * drawn[::2] + drawn[1::2], minlength=16), np.outer(chances, chances) * draws / 2
    # Neighbouring draws as pairs, so that dependence shows too. Chi-squared with 15 degrees of freedom, at 0.1%.
    assert ((counts - expected.ravel()) ** 2 / expected.ravel()).sum() < 37.7


@given(st.integers(), st.lists(st.integers(0, 9)))
def test_a_draw_depends_on_seed_and_position_alone(seed, history):
    first, second = (Multinomial(seed)(offer([0] * 1000, past)).ids for past in (history, [0] * len(history)))
    assert first == second


def test_choices_offer_only_tokens_that_continue_a_spelling():
    stage = Choices([[1, 2], [1, 3, 4], [5], [5, 6]], start=1)
    offered = [stage(offer([0] * 7, history)).ids.tolist() for history in ([9], [9, 1], [9, 1, 3], [9, 5])]
    assert offered == [[1, 5], [2, 3], [4], list(range(7))]


@pytest.mark.parametrize("stage", [Temperature, RepetitionPenalty, TopK, TopP, MinP])
@pytest.mark.parametrize("value", [-1, float("nan"), float("inf")])
def test_a_value_out_of_range_is_refused(stage, value):
    with pytest.raises(InputError, match=f"must be .*, not {value}"):
        stage(value)
