import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import pre_tokenizers

from metalchat_ref import Tokenizer
from metalchat_ref.tokenizer.vocabulary import WordCache, spell
from tests.metalchat_ref.tokenizer.families import CORPUS, ours, theirs


@given(st.text(min_size=1))
def test_bytes_are_spelled_as_the_library_spells_them(text):
    [(spelled, _)] = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str(text)
    assert spell(text.encode()) == spelled


@given(st.binary())
def test_any_bytes_come_back_from_their_spelling(data):
    assert ours("gpt2").vocabulary.to_bytes(spell(data)) == data


def test_a_byte_that_the_vocabulary_lacks_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="no byte 0x04"):
        assert ours("smollm2").encode("wait.\x04..") == theirs("smollm2").encode("wait.\x04..").ids


def test_the_cache_is_bounded_and_changes_no_ids(monkeypatch):
    tokenizer, text = Tokenizer.train(CORPUS), CORPUS + "x" * 500
    expected = tokenizer.encode(text)
    assert len(tokenizer.cache) > 5 and max(map(len, tokenizer.cache)) <= WordCache.MAX_LENGTH
    monkeypatch.setattr(WordCache, "MAX_WORDS", 5)
    tokenizer.cache.clear()
    assert tokenizer.encode(text) == expected
    assert len(tokenizer.cache) <= 5
