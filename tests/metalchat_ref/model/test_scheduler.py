"""The limits of a step. `test_engine.py` checks that no way of scheduling changes a result."""

from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref.generation.drafting import Lookup
from metalchat_ref.model.batch import MAX_BATCHED_TOKENS
from metalchat_ref.model.scheduler import MAX_DRAFTED, MAX_NUM_SEQS
from tests import tiny
from tests.metalchat_ref.model.test_engine import counting, finish


@settings(max_examples=15)
@given(st.lists(st.sampled_from([1, 9, 600]), min_size=1, max_size=90))
def test_no_step_is_too_large_and_each_token_is_read_once(lengths):
    model = counting()
    requests = [model.submit([2 + i, *tiny.ids(length - 1)], max_tokens=3) for i, length in enumerate(lengths)]
    assert finish(model) == requests
    steps = model.transformer.steps
    assert max(map(len, steps)) <= MAX_NUM_SEQS and max(map(sum, steps)) <= MAX_BATCHED_TOKENS
    assert sum(map(sum, steps)) == sum(lengths) + 2 * len(lengths)


@given(st.integers(1, 8))
def test_drafts_fill_only_the_rows_that_are_nearly_free(streams):
    model = counting()
    model.transformer.choose = lambda history: history[0]
    model.engine.drafter = Lookup()
    model.generate_batch([[2 + i] * 20 for i in range(streams)], max_tokens=60)
    assert model.transformer.steps[3] == [MAX_DRAFTED // streams] * streams  # by now they have earned full drafts
