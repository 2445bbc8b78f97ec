"""The one-file model against the product, GPT-2 against transformers (`oracles/make_gpt2.py`), and the kernels."""

import json
import runpy
import sys

import numpy as np
import pytest

from metalchat_ref import load
from metalchat_ref.kernels import NUMPY
from metalchat_ref.kernels.simd.numbers import BIT_DTYPES
from metalchat_ref.repository import open_repository
from metalchat_ref.workbench.checking import compare
from metalchat_ref.workbench.inputs import Inputs
from tests import tiny
from tests.support import ROOT, SMALL_MODEL

sys.path.append(str(ROOT / "docs/examples"))
import gpt2  # noqa: E402
import llama  # noqa: E402
import paged_attention  # noqa: E402

GPT2 = dict(np.load(ROOT / "tests/oracles/gpt2.npz"))


def in_pieces(model, ids, cuts):
    caches = [llama.Cache(model.kv_heads, model.head_dim) for _ in range(model.config["num_hidden_layers"])]
    return np.concatenate([model.forward(piece, caches) for piece in np.split(np.array(ids), cuts)])


def test_the_one_file_model_fits_two_screens():
    assert len((ROOT / "docs/examples/llama.py").read_text("utf-8").splitlines()) <= 120


@pytest.mark.parametrize("case", ["llama2", "llama-biases", "llama-new-theta", "llama3.1", "llama3.2"])
def test_the_one_file_model_has_the_products_logits(case, tmp_path):
    ids = tiny.ids(300)
    got = in_pieces(llama.Llama(tiny.save(tmp_path, case)), ids, cuts=[200, 201, 202])
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, tiny.transformer(case, precision="f32").logits(ids), atol=2e-4)


@pytest.mark.parametrize("case", ["llama-linear", "mistral", "qwen3", "gemma3"])
def test_the_one_file_model_refuses_what_it_would_compute_wrongly(case, tmp_path):
    with pytest.raises(SystemExit, match="This file runs Llama"):
        llama.Llama(tiny.save(tmp_path, case))


def test_the_one_file_model_on_real_weights(monkeypatch, capsys):
    model = load(SMALL_MODEL, precision="f32")
    folder = open_repository(SMALL_MODEL).require("config.json").parent
    text = "The capital of France is"
    ids = model.encode(text)
    np.testing.assert_allclose(in_pieces(llama.Llama(folder), ids, [3]), model.transformer.logits(ids), atol=1e-3)

    monkeypatch.setattr(sys, "argv", ["llama.py", str(folder), text])
    runpy.run_path(llama.__file__, run_name="__main__")
    assert capsys.readouterr().out == model.generate(ids, max_tokens=16, ignore_eos=True).text + "\n"


@pytest.fixture(scope="module")
def real_gpt2():
    return gpt2.load()


def test_gpt2_has_the_logits_and_the_reply_of_transformers(real_gpt2):
    logits = real_gpt2.transformer.logits(GPT2["ids"])
    np.testing.assert_allclose(logits[np.ix_(GPT2["rows"], GPT2["columns"])], GPT2["logits"], atol=2e-3)
    assert real_gpt2.generate(str(GPT2["prompt"]), max_tokens=16).text == GPT2["reply"]


def test_gpt2_batches_and_reads_a_long_prompt_in_chunks(real_gpt2):
    real_gpt2.engine.cache.clear()
    long, short = real_gpt2.generate_batch([GPT2["ids"], str(GPT2["prompt"])], max_tokens=1)
    assert long.tokens == [GPT2["columns"][GPT2["logits"][-1].argmax()]]
    assert str(GPT2["reply"]).startswith(short.text)


def test_gpt2_runs_on_the_definitions_too():
    logits = gpt2.load(kernels=NUMPY).transformer.logits(GPT2["ids"][:3])
    np.testing.assert_allclose(logits[:, GPT2["columns"]], GPT2["logits"][:3], atol=2e-3)


def test_gpt2_refuses_a_variant_that_it_would_compute_wrongly(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2", "activation_function": "relu"}))
    with pytest.raises(ValueError, match="activation_function = 'relu'"):
        gpt2.load(tmp_path)


@pytest.mark.parametrize("dtype", BIT_DTYPES, ids=str)
def test_the_example_attention_reads_every_kind_of_cache(dtype):
    """docs/kernels.md runs the whole check, on this CPU's own kind."""
    inputs = Inputs()
    inputs.cache_dtype = dtype
    args = inputs.attention(T=7, G=2, H=6, Dh=18, cached=131, sequences=3, window=70)
    assert args[1].dtype == dtype
    assert compare(NUMPY.replace(attention=paged_attention.attention), "attention", args) < 1e-5
