"""Real models with random weights (see `oracles/model_cases.py`), so small that a test builds one in milliseconds."""

import json
from functools import cache

import numba
import numpy as np
import tokenizers
from safetensors.numpy import save_file

from metalchat_ref import Tokenizer
from metalchat_ref.generation.chat import ChatTemplate
from metalchat_ref.generation.model import Model
from metalchat_ref.kernels.paging import PAGE
from metalchat_ref.model.config import Config
from metalchat_ref.model.transformer import Transformer
from tests.oracles import model_cases
from tests.oracles.model_cases import CASES
from tests.scripted import CHATML
from tests.support import ROOT

FACTS = json.loads((ROOT / "tests/oracles/models.json").read_text())
ARRAYS = dict(np.load(ROOT / "tests/oracles/models.npz"))
VOCABULARY, EOS = model_cases.SIZES["vocab_size"], 0
THREADS = sorted({1, min(2, numba.config.NUMBA_NUM_THREADS)})
LENGTHS = [1, 2, 5, 17, PAGE - 1, PAGE, PAGE + 1, 2 * PAGE, 2 * PAGE + 3]


@cache
def tokenizer_json():
    """The two control tokens, every byte and a few merges: 263 ids, so the models have seven that spell nothing."""
    merges = [("y", "e"), ("ye", "s"), ("n", "o"), ("t", "h"), ("th", "e")]
    spellings = ["<|im_end|>", "<|im_start|>", *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    vocabulary = {spelling: i for i, spelling in enumerate(spellings + [a + b for a, b in merges])}
    library = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges))
    library.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    library.decoder = tokenizers.decoders.ByteLevel()
    library.add_special_tokens(spellings[:2])
    return library.to_str()


@cache
def tokenizer():
    return Tokenizer(json.loads(tokenizer_json()))


def tensors(case="llama2", dtype=np.float32, seed=0):
    made = model_cases.tensors(FACTS[case]["shapes"], CASES[case]["num_hidden_layers"], seed)
    return {name: tensor.astype(dtype) for name, tensor in made.items()}


def transformer(case="llama2", weights=None, threads=1, **settings):
    return Transformer(Config.from_json(CASES[case]), weights or tensors(case), threads=threads, **settings)


def model(inner=None, drafter=None):
    """A model with an empty cache. Models may share a transformer."""
    template = ChatTemplate(CHATML, tokenizer(), {})
    return Model(inner or transformer(), tokenizer(), template, {EOS}, drafter, "tiny")


def save(folder, case="llama2", weights=None, **config):
    """A folder for `load`."""
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps({**CASES[case], "eos_token_id": EOS, **config}))
    (folder / "tokenizer.json").write_text(tokenizer_json(), "utf-8")
    (folder / "chat_template.jinja").write_text(CHATML)
    save_file(weights or tensors(case), folder / "model.safetensors")
    return folder


def ids(length, seed=0):
    return np.random.default_rng(seed).integers(2, VOCABULARY, length).tolist()


def same_bits(a, b):
    return a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes()
