import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.metalchat_ref.tokenizer.families import ours, texts


def stream(decoder, ids):
    return [*map(decoder.push, ids), decoder.flush()]


def test_a_character_waits_for_its_last_byte():
    assert stream(ours("llama3").decoder(), [9468, 99, 102]) == ["", "", "🦩", ""]
    assert stream(ours("llama3").decoder(), [9468, 99]) == ["", "", "\ufffd"]


def test_a_continuation_keeps_its_first_space():
    assert stream(ours("llama2").decoder(), [6635]) == ["cat", ""]
    assert stream(ours("llama2").decoder(after=[1, 450]), [6635]) == [" cat", ""]


@pytest.mark.parametrize("family", ["smollm2", "llama2"])
@given(ids=st.lists(st.integers(0, 300) | st.integers(0, 31_999)))
def test_the_stream_of_any_ids_joins_to_their_decoding(family, ids):
    assert "".join(stream(ours(family).decoder(), ids)) == ours(family).decode(ids)


@pytest.mark.parametrize("family", ["gpt2", "llama2"])
@given(text=texts, cut=st.integers(0, 20))
def test_a_second_decoder_can_take_over_at_any_token(family, text, cut):
    tokenizer = ours(family)
    ids = tokenizer.encode(text)
    pieces = [*map(tokenizer.decoder().push, ids[:cut]), *stream(tokenizer.decoder(after=ids[:cut]), ids[cut:])]
    assert "".join(pieces) == tokenizer.decode(ids)
