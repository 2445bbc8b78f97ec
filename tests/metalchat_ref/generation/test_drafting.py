from functools import cache
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref import load
from metalchat_ref.cli.options import ModelArgs
from metalchat_ref.errors import InputError
from metalchat_ref.generation.drafting import DraftModel, Lookup
from metalchat_ref.kernels import NUMBA, NUMPY
from metalchat_ref.model.config import Config
from metalchat_ref.model.transformer import Transformer
from tests import tiny
from tests.metalchat_ref.model.test_engine import counting, finish, prompts
from tests.oracles.model_cases import CASES
from tests.scripted import ScriptedTransformer

options = st.fixed_dictionaries(
    {"max_tokens": st.integers(0, 40), "temperature": st.sampled_from([0, 0.7, 3]), "seed": st.integers()},
    optional={"top_p": st.just(0.9), "repetition_penalty": st.just(1.2), "stop": st.just(list("aeiou"))},
)


@cache
def confident(precision="auto", context=150):
    """Large logits, so that a draft is sure of itself and goes on."""
    weights = tiny.tensors("qwen2-window")
    weights["lm_head.weight"] *= 8
    return tiny.transformer("qwen2-window", weights, precision=precision, context=context)


DRAFTERS = {
    "lookup": Lookup,
    "mostly right": lambda: DraftModel(confident("q4")),
    "unrelated": lambda: DraftModel(tiny.transformer("gemma3")),
    "short context": lambda: DraftModel(confident(context=66)),
}


@pytest.mark.parametrize("drafter", DRAFTERS)
@settings(max_examples=30)
@given(st.lists(prompts, min_size=1, max_size=4), options)
def test_drafting_never_changes_a_reply(drafter, batch, options):
    model = tiny.model(confident(), DRAFTERS[drafter]())
    assert model.generate_batch(batch, **options) == tiny.model(confident()).generate_batch(batch, **options)
    finish(model)


def test_a_scanner_is_never_shown_a_guess():
    seen, model = [], tiny.model(confident(), DraftModel(confident("q4")))
    reply = model.generate([5], max_tokens=50, scanner=lambda token: seen.append(token) or True)
    assert seen == reply.tokens


@given(st.lists(st.integers(0, 2), min_size=1, max_size=30), st.integers(1, 8))
def test_lookup_continues_the_latest_longest_match(history, count):
    matches = [
        (size, end)
        for size in range(1, Lookup.LONGEST_MATCH + 1)
        for end in range(size, len(history))
        if history[end - size : end] == history[-size:]
    ]
    size, end = max(matches, default=(0, len(history)))
    assert Lookup().guess([history], count) == [(history[end:] * count)[: min(count, size + 1)]]


def test_right_guesses_save_forward_passes():
    repeating = ScriptedTransformer(lambda history: history[-7], tiny.VOCABULARY)
    assert tiny.model(repeating, Lookup()).generate([*range(2, 9)], max_tokens=70).tokens == [*range(2, 9)] * 10
    model, small = counting(), counting().transformer
    tiny.model(model.transformer, DraftModel(small)).generate(tiny.ids(100), max_tokens=70)
    assert len(repeating.steps) < 20 and len(model.transformer.steps) < 20
    assert sum(map(sum, small.steps)) < 100 + 70 + 20  # the draft's own cache keeps up


def test_guesses_that_fail_become_rare_and_come_back_when_they_would_succeed():
    changing = ScriptedTransformer(lambda history: 5 if len(history) < 300 else 6, tiny.VOCABULARY)
    always_six = SimpleNamespace(guess=lambda histories, count: [[6] * count for _ in histories])
    tiny.model(changing, always_six).generate([5], max_tokens=420)
    rows = [sum(step) for step in changing.steps]
    assert max(rows[50:290]) == 2 and sum(rows[50:290]) < 1.25 * 240
    assert len(rows) < 300 + 25 and max(rows) == 12


@pytest.mark.parametrize("larger", ["model", "draft"])
def test_vocabularies_may_be_padded_differently(larger):
    """Qwen2.5's sizes share a tokenizer, and have 151,936 or 152,064 ids."""
    ends = "lm_head.weight", "model.embed_tokens.weight"
    weights = {name: tensor[:263] if name in ends else tensor for name, tensor in tiny.tensors().items()}
    narrow = Transformer(Config.from_json(CASES["llama2"] | {"vocab_size": 263}), weights, threads=1)
    wide = ScriptedTransformer(lambda history: 269, tiny.VOCABULARY)
    main, small = (wide, narrow) if larger == "model" else (narrow, wide)
    assert tiny.model(main, DraftModel(small)).generate([5], max_tokens=9) == tiny.model(main).generate(
        [5], max_tokens=9
    )


def test_load_takes_either_kind_of_draft(tmp_path):
    folder = tiny.save(tmp_path)
    plain, *drafted = (
        load(folder, threads=1, draft=draft).generate("ab", max_tokens=30) for draft in (False, "lookup", folder)
    )
    assert drafted == [plain, plain]


def test_lookup_is_the_default_only_on_the_unreplaced_tuned_kernels(tmp_path):
    folder = tiny.save(tmp_path)
    for keywords in {}, {"kernels": NUMBA}, ModelArgs().keywords():
        assert isinstance(load(folder, **keywords).engine.drafter, Lookup)
    mine = NUMBA.replace(rope=NUMPY.rope)
    for keywords in {"draft": False}, {"kernels": NUMPY}, {"kernels": mine}, ModelArgs(draft="off").keywords():
        assert load(folder, **keywords).engine.drafter is None
    with pytest.raises(InputError, match="draft must be"):
        load(folder, draft=True)
