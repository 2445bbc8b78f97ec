"""Whatever a model prefers, a constrained reply that ends by itself fits; and what it gets right is left alone."""

import json
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from metalchat_ref import InputError, Tokenizer
from metalchat_ref.generation.drafting import Lookup
from metalchat_ref.generation.grammar import DEAD, START, Repeat, Sequence
from metalchat_ref.generation.model import Model
from metalchat_ref.generation.samplers import TopK
from metalchat_ref.generation.schema import grammar_of
from tests import tiny
from tests.metalchat_ref.generation.test_schema import schemas
from tests.metalchat_ref.generation.test_thinking import HI, OPENING, qwen3, says
from tests.scripted import ScriptedTransformer, small_tokenizer
from tests.support import shared

A = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"], "additionalProperties": False}
TRANSFORMER = tiny.transformer()


@cache
def gambler(family):
    """A model that samples at random. It likes tokens that close something, so that most replies end."""
    tokenizer = small_tokenizer()
    if family == "sentencepiece":
        tokenizer = Tokenizer.from_file(shared("models/TinyLlama-1.1B-Chat-v1.0/tokenizer.json"))
    texts = [tokenizer.token_bytes(id) for id in range(len(tokenizer))]
    logits = np.array([8 * bool(set(text) & set(b'"]},\\')) + 5 * (len(text) == 1) for text in texts], np.float32)
    transformer = ScriptedTransformer(None, len(tokenizer))
    transformer.forward = lambda batch, cache: np.tile(logits, (len(batch.logits_indices), 1))
    return Model(transformer, tokenizer, None, {2})


@pytest.mark.parametrize("family", ["byte-level", "sentencepiece"])
def test_every_reply_that_ends_by_itself_validates(family):
    ended = []

    @settings(max_examples=40)
    @given(schemas, st.integers())
    def check(schema, seed):
        reply = gambler(family).generate([5], schema=schema, temperature=1, seed=seed, max_tokens=60)
        ended.append(reply.finish_reason != "length")
        if ended[-1]:
            Draft202012Validator(schema).validate(json.loads(reply.text))

    check()
    assert np.mean(ended) > 0.5


def allowed_after(schema, text):
    masks = gambler("byte-level").vocabulary.masks(grammar_of(schema))
    return masks.allowed(masks.automaton.read(START, text))


@pytest.mark.parametrize("beyond", [-2, -1, 0, 1, 50])
def test_a_bound_near_the_longest_tokens_length_is_exact(beyond):
    vocabulary = gambler("byte-level").vocabulary
    most = max(map(len, vocabulary.texts)) + beyond
    masks = vocabulary.masks(Sequence(Repeat(frozenset(range(256)), 1, most + 1), b"\xff"))
    fits = [id > 16 and len(text) <= most for id, text in enumerate(vocabulary.texts)]
    assert masks.allowed(masks.automaton.read(START, b"a")).tolist() == fits


@pytest.mark.parametrize("text", [b"", b'{"', b'{"a": "x', b'{"a": "\xf0\x9f', b'{"a": "x", "b": [1'])
def test_the_mask_is_what_reading_each_token_alone_gives(text):
    vocabulary = gambler("byte-level").vocabulary
    masks = vocabulary.masks(grammar_of({"type": "object"}))
    state = masks.automaton.read(START, text)
    alone = [id > 16 and masks.automaton.read(state, token) != DEAD for id, token in enumerate(vocabulary.texts)]
    assert masks.allowed(state).tolist() == alone  # SmolLM2's control tokens come first


def test_tokens_may_cross_boundaries_and_end_inside_a_character():
    two = {"properties": {"a": {"type": "string"}, "b": {"type": "string"}}, "required": ["a", "b"]}
    assert allowed_after(two, b'{"a": "x')[[1270, 1002, 23597, 2]].tolist() == [True, True, False, False]
    assert allowed_after(two, b'{"a": "x", "b": "y')[23597]
    flamingo, tokenizer = {"enum": ["🦩"]}, small_tokenizer()
    assert allowed_after(flamingo, b'"')[10813]
    following = np.flatnonzero(allowed_after(flamingo, b'"' + tokenizer.token_bytes(10813)))
    assert 116 in following and all(b'\xa6\xa9"'.startswith(tokenizer.token_bytes(id)) for id in following)


@pytest.mark.parametrize("favourite", ["\n", " ", "\t"])
def test_whitespace_cannot_run_on(favourite):
    tokenizer = tiny.tokenizer()
    transformer = ScriptedTransformer(lambda history: tokenizer.encode(favourite)[0], tiny.VOCABULARY)
    reply = Model(transformer, tokenizer, None, {0}).generate([5], schema=A | {"properties": {"a": {"const": 1}}})
    assert json.loads(reply.text) == {"a": 1} and len(reply.tokens) < 16


def test_a_reply_that_is_right_keeps_its_own_tokens_and_forced_text_is_drafted():
    text = '{"the_capital_of_the_country_in_question": "/etc"}'
    (key,) = json.loads(text)
    free, held = says(text), says(text)
    reply = held.generate(HI, schema={"properties": {key: {"type": "string"}}, "required": [key]})
    assert (reply.tokens, reply.finish_reason) == (free.generate(HI).tokens, "stop")
    assert len(held.transformer.steps) < len(free.transformer.steps) / 2


@settings(max_examples=15)
@given(schemas, st.sampled_from([0, 1]))
def test_batching_and_drafting_change_no_constrained_reply(schema, temperature):
    options = {"schema": schema, "temperature": temperature, "max_tokens": 20}
    prompts = [tiny.ids(70) + [last] for last in range(3)]
    alone = [tiny.model(TRANSFORMER).generate(prompt, **options) for prompt in prompts]
    assert tiny.model(TRANSFORMER, Lookup()).generate_batch(prompts, **options) == alone


@pytest.mark.parametrize("constraint", [{"schema": A}, {"choices": ['{"a": 1}', "no"]}])
def test_a_thinking_model_thinks_freely_first(constraint):
    for source in qwen3(), OPENING:
        reply = says('<think>\nNot {"a": "1"}.\n</think>\n\n{"a": 1} and so on', source).generate(HI, **constraint)
        assert (reply.thought, reply.text, reply.finish_reason) == ('Not {"a": "1"}.', '{"a": 1}', "stop")
    assert says("<think>Hm").generate(HI, max_tokens=20, **constraint).thought == ""  # its template knows no thoughts


@pytest.mark.parametrize("choices", [["Yes", "No"], [" Yes", "No"]])
@given(seed=st.integers())
@settings(max_examples=10)
def test_a_choice_is_exact_where_the_tokenizer_has_a_space_of_its_own(choices, seed):
    assert gambler("sentencepiece").generate([5], choices=choices, temperature=9, seed=seed).text in choices


def test_a_readers_own_stage_runs_in_the_engine_after_the_constraint():
    def worst(candidates):
        return candidates._replace(logits=-candidates.logits)

    model = tiny.model(TRANSFORMER)
    assert model.generate([5], max_tokens=1, sampler=worst).tokens == [TRANSFORMER.logits([5])[0].argmin()]
    assert model.generate([5], sampler=TopK(1), choices=["yes"], temperature=1).text == "yes"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schema": A, "choices": ["a"]}, "one constraint"),
        ({"schema": A, "stop": "}"}, "cannot go with a schema"),
        ({"schema": '{"type": "object"}'}, "as a dict"),
        ({"sampler": lambda candidates: None}, "must return Candidates"),
        ({"sampler": lambda c: c._replace(logits=c.logits - np.inf)}, "no candidate"),
        ({"sampler": lambda c: c._replace(ids=c.ids * 0 + 9), "choices": ["yes"]}, "not among its candidates"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(InputError, match=message):
        tiny.model(TRANSFORMER).generate([5], **options)


def test_a_choice_keeps_its_leading_space_after_a_thought():
    assert says("<think>Hm</think>\n\n yes", qwen3()).generate(HI, choices=[" yes", " no"]).text == " yes"
