import re
import weakref
from collections import Counter, UserDict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ml_dtypes import bfloat16

from metalchat_ref import InputError
from metalchat_ref.kernels import NUMPY
from metalchat_ref.model.config import Config
from metalchat_ref.model.transformer import Transformer
from tests import tiny
from tests.oracles.model_cases import CASES

HEAD, TABLE, IDS = "lm_head.weight", "model.embed_tokens.weight", tiny.ids(9)
every_tensor = st.sampled_from([(case, name) for case in CASES for name in tiny.tensors(case)])


@given(every_tensor)
def test_a_missing_or_misshapen_tensor_is_named(which):
    case, name = which
    weights = tiny.tensors(case)
    with pytest.raises(InputError, match=f"{re.escape(name)} has shape"):
        tiny.transformer(case, weights | {name: weights[name][:-1]})
    del weights[name]
    with pytest.raises(InputError, match=f"lacks the tensor {re.escape(name)}"):
        tiny.transformer(case, weights)


@given(every_tensor)
def test_every_tensor_has_a_say_in_the_logits(which):
    case, name = which
    weights = tiny.tensors(case)
    changed = tiny.transformer(case, weights | {name: tiny.tensors(case, seed=1)[name]})
    assert np.abs(changed.logits(IDS) - tiny.transformer(case).logits(IDS)).max() > 1e-3


@pytest.mark.parametrize("name", ["model.layers.0.self_attn.q_proj.bias", "model.layers.2.input_layernorm.weight"])
def test_a_tensor_left_over_is_named(name):
    with pytest.raises(InputError, match=f"does not use.*{name}"):
        tiny.transformer(weights=tiny.tensors() | {name: np.zeros(36, np.float32)})


def test_stored_rope_frequencies_are_not_left_over():
    old = tiny.tensors() | {"model.layers.0.self_attn.rotary_emb.inv_freq": np.ones(3, np.float32)}
    assert tiny.same_bits(tiny.transformer(weights=old).logits(IDS), tiny.transformer().logits(IDS))


def test_integer_weights_and_unknown_precisions_are_refused():
    with pytest.raises(InputError, match="is int8"):
        tiny.transformer(weights=tiny.tensors(dtype=np.int8))
    with pytest.raises(InputError, match="precision must be one of auto, bf16, f32, q8, q4, not 'int4'"):
        tiny.transformer(precision="int4")


def test_the_head_is_the_files_or_if_tied_the_embedding():
    def logits(tied, weights):
        config = Config.from_json(CASES["llama2"] | {"tie_word_embeddings": tied})
        return Transformer(config, weights, threads=1).logits(IDS)

    separate = tiny.tensors()
    absent = {name: tensor for name, tensor in separate.items() if name != HEAD}
    copied = absent | {HEAD: absent[TABLE].copy()}
    assert tiny.same_bits(logits(True, absent), logits(True, copied))
    assert tiny.same_bits(logits(True, absent), logits(False, copied))
    only_head = {name: tensor for name, tensor in copied.items() if name != TABLE}
    assert tiny.same_bits(logits(True, absent), logits(True, only_head))
    with pytest.raises(InputError, match="lacks the tensor model.embed_tokens.weight"):
        logits(False, only_head)
    assert not np.allclose(logits(False, separate), logits(False, copied))
    with pytest.raises(InputError, match="lacks the tensor lm_head.weight"):
        logits(False, absent)
    with pytest.raises(InputError, match="tie_word_embeddings, but lm_head.weight differs"):
        logits(True, separate)


@pytest.mark.parametrize("precision", ["auto", "f32", "q8", "q4"])
def test_tied_weights_exist_once(precision):
    weights = tiny.transformer("qwen2", precision=precision).weights
    assert weights.embed_tokens is weights.lm_head.weight


@pytest.mark.parametrize(("dtype", "name"), [(bfloat16, "bf16"), (np.float16, "f16"), (np.float32, "auto")])
def test_the_default_precision_is_the_checkpoints(dtype, name):
    assert tiny.transformer(weights=tiny.tensors(dtype=dtype)).precision == name


@pytest.mark.parametrize(("precision", "size"), [("auto", 2), ("bf16", 2), ("f32", 4), ("q8", 2)])
def test_only_f32_has_a_wide_cache(precision, size):
    assert tiny.transformer(precision=precision).cache_dtype.itemsize == size


def test_tensors_of_mixed_dtypes_lose_no_bits():
    dtypes = [bfloat16, np.float16, np.float32]
    mixed = {name: tensor.astype(dtypes[i % 3]) for i, (name, tensor) in enumerate(tiny.tensors("qwen2").items())}
    widened = {name: tensor.astype(np.float32) for name, tensor in mixed.items()}
    assert tiny.same_bits(*(tiny.transformer("qwen2", w, precision="f32").logits(IDS) for w in (mixed, widened)))


@pytest.mark.parametrize("precision", ["auto", "f32", "q8", "q4"])
def test_each_tensor_is_read_once_and_let_go(precision):
    reads, handed = Counter(), []

    class Lazy(UserDict):
        def __getitem__(self, name):
            reads[name] += 1
            handed.append(weakref.ref(tensor := self.data[name].copy()))
            return tensor

    transformer = tiny.transformer("gemma3-new", Lazy(tiny.tensors("gemma3-new", bfloat16)), precision=precision)
    assert reads == dict.fromkeys(tiny.tensors("gemma3-new"), 1)
    assert np.isfinite(transformer.logits(IDS)).all() and not any(ref() is not None for ref in handed)


def test_bf16_is_auto_on_a_bf16_checkpoint_and_says_when_it_rounds(caplog):
    rounded = tiny.tensors(dtype=bfloat16)
    want = tiny.transformer(weights=rounded).logits(IDS)
    assert tiny.same_bits(tiny.transformer(weights=rounded, precision="bf16").logits(IDS), want)
    assert not caplog.messages
    wide = {name: tensor if tensor.ndim == 2 else rounded[name] for name, tensor in tiny.tensors().items()}
    assert tiny.same_bits(tiny.transformer(weights=wide, precision="bf16").logits(IDS), want)
    assert len(caplog.messages) == 1 and "rounds" in caplog.messages[0]


@pytest.mark.parametrize("wide", [(), (HEAD,), (TABLE,), tuple(tiny.tensors())], ids=["none", "head", "table", "all"])
def test_precisions_of_one_name_give_the_same_logits(wide):
    weights = tiny.tensors(dtype=bfloat16) | {name: tiny.tensors()[name] for name in wide}
    loaded = [tiny.transformer(weights=weights, precision=precision) for precision in ("auto", "bf16", "f32")]
    for a in loaded:
        for b in loaded:
            assert (a.precision == b.precision) == tiny.same_bits(a.logits(IDS), b.logits(IDS))


@pytest.mark.parametrize("wrap", [lambda w: w, lambda w: (w,), lambda w: [w[:1], w[1:], "a note"]])
def test_weight_bytes_is_the_sum_of_what_pack_returns(wrap):
    def matmul(x, w):
        raise NotImplementedError

    matmul.pack = lambda w: wrap(w.astype(np.float16))
    assert tiny.transformer(kernels=NUMPY.replace(matmul=matmul)).weight_bytes == 61_776


def test_a_tensor_stored_under_two_names_is_refused():
    weights = tiny.tensors()
    with pytest.raises(InputError, match="does not use.*embed_tokens"):
        tiny.transformer(weights=weights | {f"language_model.{TABLE}": weights[TABLE]})


def test_a_custom_pack_that_asks_is_told_the_name_of_each_matrix():
    def matmul(x, w):
        return x @ w.T

    seen = {}
    matmul.pack = lambda w, name: seen.setdefault(name, w)
    weights = tiny.tensors()
    tiny.transformer(weights=weights, kernels=NUMPY.replace(matmul=matmul))
    parts = "self_attn.qkv_proj", "self_attn.o_proj", "mlp.gate_up_proj", "mlp.down_proj"
    layers = range(CASES["llama2"]["num_hidden_layers"])
    assert set(seen) == {"lm_head", *(f"model.layers.{i}.{part}" for i in layers for part in parts)}
    assert np.array_equal(seen["model.layers.1.mlp.down_proj"], weights["model.layers.1.mlp.down_proj.weight"])
