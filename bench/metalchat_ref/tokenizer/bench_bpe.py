"""The textbook merge loop against the heap, on one word of growing length."""

from collections import deque

import pytest

from metalchat_ref.tokenizer.bpe import merge, merge_steps
from tests.metalchat_ref.tokenizer.families import ours


def textbook(word, ranks):
    return deque(merge_steps(word, ranks), maxlen=1)[0]


@pytest.mark.parametrize("function", [textbook, merge])
@pytest.mark.parametrize("length", [10, 100, 1000])
def test_merge(benchmark, function, length):
    benchmark.group = f"merge {length} letters"
    benchmark.pedantic(function, ("tokenizers" * (length // 10), ours("smollm2").vocabulary.ranks), rounds=10)
