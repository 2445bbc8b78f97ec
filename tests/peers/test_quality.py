import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.peers.quality import divergence


def log_softmax(x):
    return x - np.log(np.exp(x).sum(axis=-1, keepdims=True))


def write_reference(file, table, tokens):
    """llama-perplexity's file, for a model whose logits after token t are table[t]."""
    (chunks, length), vocabulary = tokens.shape, len(table)
    data = b"_logits_" + struct.pack("3i", length, vocabulary, chunks) + tokens.astype(np.int32).tobytes()
    for row in log_softmax(table[tokens[:, length // 2 : -1].ravel()]):
        step = np.ptp(row) / 65535
        levels = np.rint((row - row.min()) / step).astype(np.uint16)
        data += struct.pack("2f", step, row.min()) + levels.tobytes() + bytes(vocabulary % 2 * 2)
    file.write_bytes(data)


@given(vocabulary=st.integers(2, 33), chunks=st.integers(1, 3), seed=st.integers(0, 99))
def test_divergence_is_the_textbook_sum_over_the_second_halves(tmp_path_factory, vocabulary, chunks, seed):
    random, file = np.random.default_rng(seed), tmp_path_factory.mktemp("quality") / "reference"
    exact, rough = random.normal(size=(2, vocabulary, vocabulary))
    tokens = random.integers(vocabulary, size=(chunks, 8))
    write_reference(file, exact, tokens)
    p, q = (log_softmax(table[tokens[:, 4:7]]) for table in (exact, rough))
    assert divergence(rough.__getitem__, file, [0]) == pytest.approx((np.exp(p) * (p - q)).sum(-1).mean(), abs=1e-4)
