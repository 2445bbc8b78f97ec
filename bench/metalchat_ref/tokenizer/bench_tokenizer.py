"""Loading, encoding and decoding on one thread, beside `tokenizers` and `tiktoken`. Each text is 1 MB of UTF-8."""

import random
import sysconfig
from functools import cache
from pathlib import Path

import pytest

from metalchat_ref import Tokenizer
from tests.metalchat_ref.tokenizer.families import ours, source, theirs, tiktoken_encoding
from tests.support import shared


def english():
    return shared("wikitext-2/test.txt").read_text("utf-8")


def code():
    return "".join(path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[:50])


def cjk():
    """Made-up Chinese: Qwen's Han tokens, drawn by Zipf's law, in clauses without spaces, which hardly ever repeat."""
    tokens = (ours("qwen").decode([id]) for id in range(99_000, 120_000))
    words = [token for token in tokens if all("\u4e00" <= character <= "\u9fff" for character in token)]
    rng = random.Random(0)
    drawn = rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=300_000)
    return "".join(word + rng.choice(["，", "。", *[""] * 10]) for word in drawn)


@cache
def megabyte(make):
    return make().encode()[:1_000_000].decode(errors="ignore")


@pytest.mark.parametrize("how", ["first pass", "warm", "tokenizers"])
@pytest.mark.parametrize("make", [english, code, cjk])
@pytest.mark.parametrize("family", ["smollm2", "llama2", "llama3"])
def test_encode(benchmark, family, make, how):
    benchmark.group = f"encode {make.__name__}, {family}"
    tokenizer, text = ours(family), megabyte(make)
    if how == "tokenizers":  # it has a word cache too, which stays warm
        benchmark.pedantic(theirs(family).encode, (text,), rounds=3)
    else:
        tokenizer.encode(text)
        setup = tokenizer.cache.clear if how == "first pass" else None
        benchmark.pedantic(lambda: tokenizer.encode(text), setup=setup, rounds=3 if setup else 9)


@pytest.mark.parametrize("make", [english, code, cjk])
def test_tiktoken(benchmark, make):
    benchmark.group = f"encode {make.__name__}, llama3"
    benchmark.pedantic(tiktoken_encoding("llama3").encode_ordinary, (megabyte(make),), rounds=3)


@pytest.mark.parametrize("length", [500_000, 1_000_000])
@pytest.mark.parametrize("character", "z= ")
def test_a_run_of_one_character(benchmark, character, length):
    benchmark.pedantic(ours("llama3").encode, (character * length,), rounds=1)


def test_decode(benchmark):
    benchmark.pedantic(ours("smollm2").decode, (ours("smollm2").encode(megabyte(english)),), rounds=3)


@pytest.mark.parametrize("family", ["smollm2", "llama3", "qwen"])
def test_load(benchmark, family, tmp_path):
    (path := tmp_path / "tokenizer.json").write_text(source(family), "utf-8")
    benchmark.pedantic(Tokenizer.from_file, (path,), rounds=3)


def test_load_tiktoken(benchmark):
    benchmark.pedantic(Tokenizer.from_tiktoken, (shared("tokenizers/llama3/tokenizer.model"),), rounds=3)
