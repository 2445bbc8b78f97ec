from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref.tokenizer.bpe import merge, merge_steps

symbols = st.text("ab", min_size=1, max_size=3)


def test_the_textbook_loop_takes_the_earliest_merge_then_the_leftmost():
    ranks = {("l", "o"): 0, ("lo", "w"): 1, ("e", "r"): 2}
    assert [" ".join(step) for step in merge_steps("lower", ranks)] == ["l o w e r", "lo w e r", "low e r", "low er"]
    assert list(merge_steps("aaa", {("a", "a"): 0}))[-1] == ["aa", "a"]


@settings(max_examples=500)
@given(st.text("ab", max_size=40), st.lists(st.tuples(symbols, symbols), unique=True, min_size=5, max_size=60))
def test_the_fast_loop_ends_where_the_textbook_loop_does(word, merges):
    ranks = {pair: rank for rank, pair in enumerate(merges)}
    assert merge(word, ranks) == list(merge_steps(word, ranks))[-1]


def test_work_grows_in_step_with_the_word():
    class Counting(dict):
        lookups = 0

        def get(self, pair):
            self.lookups += 1
            return super().get(pair)

    ranks = Counting({("z" * 2**i, "z" * 2**i): i for i in range(4)})
    assert merge("z" * 32_000, ranks) == ["z" * 16] * 2000
    assert 0 < ranks.lookups < 7 * 32_000
