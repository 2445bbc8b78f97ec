from hypothesis import given, settings
from hypothesis import strategies as st

from interpreter.reply import Ended, Reply
from tests.interpreter.support import talking

TEXT = "One two three four five six."


def begin(pieces, max_tokens=99):
    model = talking(TEXT).model
    return Reply(
        model, model.encode([{"role": "user", "content": "Count."}]), pieces.append, {"max_tokens": max_tokens}
    )


@settings(max_examples=20)
@given(st.integers(0, 6), st.integers(1, 9))
def test_the_model_goes_on_from_what_we_wrote_and_both_count_against_the_limit(ours, max_tokens):
    pieces = []
    reply = begin(pieces, max_tokens)
    tokenizer = reply.model.tokenizer
    ids = tokenizer.encode(TEXT)
    reply.write(tokenizer.decode(ids[:ours]))
    try:
        reply.generate()
    except Ended:
        assert ours >= max_tokens
    assert reply.text == "".join(pieces) == tokenizer.decode(ids[: max(ours, max_tokens)])
    assert reply.finish_reason == ("eos" if max_tokens > len(ids) else "length")


def test_a_choice_is_not_yet_part_of_the_reply():
    reply = begin([])
    assert (reply.choose("Two", "One"), reply.choose("only"), reply.text) == ("One", "only", "")
