from collections import Counter
from itertools import islice, pairwise

import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref import InputError, Tokenizer
from metalchat_ref.tokenizer.training import learn_merges
from tests.metalchat_ref.tokenizer.families import CORPUS, saved, texts


def recounting(words):
    """The textbook trainer, which counts every pair again after each merge."""
    words = [(list(word), count) for word, count in words.items()]
    while counts := Counter(pair for word, count in words for pair in list(pairwise(word)) * count):
        best = min(counts, key=lambda pair: (-counts[pair], pair))
        yield best
        for word, _ in words:
            for i in range(len(word)):
                if tuple(word[i : i + 2]) == best:
                    word[i : i + 2] = ["".join(best)]


def test_the_most_frequent_pair_merges_first():
    merges = learn_merges({"low": 5, "lower": 2, "newest": 6, "widest": 3})
    assert list(islice(merges, 4)) == [("e", "s"), ("es", "t"), ("l", "o"), ("lo", "w")]


@settings(max_examples=300)
@given(st.dictionaries(st.text("abc", max_size=20), st.integers(1, 4)))
def test_incremental_counts_learn_what_recounting_does(words):
    assert list(learn_merges(words)) == list(recounting(words))


@given(texts, texts)
def test_the_tokenizers_library_loads_a_trained_file_with_the_same_ids(training, text):
    trained = Tokenizer.train(CORPUS + training, vocab_size=300, special_tokens=["<s>"])
    library = tokenizers.Tokenizer.from_str(saved(trained))
    ids = trained.encode(text + training, allow_special=True)
    assert len(trained) == library.get_vocab_size() == 300
    assert ids == library.encode(text + training).ids
    assert trained.decode(ids) == library.decode(ids, skip_special_tokens=False) == text + training


def test_training_ends_when_the_text_runs_out_of_pairs():
    assert len(Tokenizer.train("abc")) == 258
    assert Tokenizer.train("").encode("é") == [0xC3, 0xA9]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"vocab_size": 255}, "too small"), ({"pattern": "("}, "pattern: "), ({"special_tokens": "<s>"}, "list")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Tokenizer.train("abc", **options)


def test_a_special_token_is_never_also_a_learned_one():
    with pytest.raises(InputError, match="'cat' is also"):
        Tokenizer.train("cat", special_tokens=["cat"])
