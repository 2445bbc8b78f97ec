"""What a guess costs, and what guessing gains where it does best: on a reply that repeats its prompt."""

import pytest

from metalchat_ref import load
from metalchat_ref.generation.drafting import Lookup
from tests import tiny
from tests.support import SMALL_MODEL


@pytest.mark.parametrize("length", [800, 8000])
def test_lookup(benchmark, length):
    benchmark.pedantic(Lookup().guess, ([tiny.ids(length)], 5), rounds=100)


@pytest.mark.parametrize("draft", [False, "lookup"])
def test_copy_a_sentence(benchmark, draft):
    model, prompt = load(SMALL_MODEL, draft=draft), "The night train to Oslo leaves from platform four at ten.\n" * 3
    benchmark.pedantic(model.generate, (prompt,), {"max_tokens": 48, "ignore_eos": True}, rounds=3, warmup_rounds=1)
