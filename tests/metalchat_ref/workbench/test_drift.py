from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref.kernels import NUMPY
from metalchat_ref.workbench.checking import Wrong
from metalchat_ref.workbench.drift import PASSAGE, check_matrices, mean_divergence, measure_drift, one_by_one
from tests import tiny


def drift_of(head):
    """The drift of a model whose logits (T, V) go through `head`."""

    def matmul(x, w):
        return head(x @ w.T) if len(w) == tiny.VOCABULARY else x @ w.T

    sets = NUMPY.replace(matmul=matmul), NUMPY
    return measure_drift(*(tiny.model(tiny.transformer(kernels=kernels, precision="f32")) for kernels in sets))


@settings(max_examples=5)
@given(st.integers(1, 70))
def test_one_by_one_gives_the_logits_of_a_batch(length):
    transformer, ids = tiny.transformer(kernels=NUMPY, precision="f32"), tiny.ids(length)
    np.testing.assert_allclose(one_by_one(transformer, ids), transformer.logits(ids), atol=1e-4)


def test_one_by_one_takes_nothing_from_an_earlier_batch():
    kernels = NUMPY.replace(rope=lambda x, cos, sin: NUMPY.rope(x, cos, sin) * (1 + (len(x) > 1)))
    fresh, used = (tiny.transformer(kernels=kernels) for _ in range(2))
    used.logits(tiny.ids(9))
    assert tiny.same_bits(one_by_one(used, tiny.ids(9)), one_by_one(fresh, tiny.ids(9)))


def test_drift_has_the_largest_difference_and_the_count_of_equal_choices():
    drift = drift_of(lambda logits: logits + 3)
    assert drift.largest == pytest.approx(3, abs=1e-4) and drift.divergence < 1e-6
    assert drift.same_best == drift.positions > 64


@pytest.mark.parametrize("factor", [-9, np.nan, np.inf])
@pytest.mark.parametrize("phase", ["prefill", "decode"])
def test_gross_drift_at_one_position_of_either_phase_is_wrong(phase, factor):
    def head(logits):
        if (len(logits) == 1) == (phase == "decode"):
            logits[-1] *= factor
        return logits

    with pytest.raises(Wrong, match=f"goes wrong in {phase}"):
        drift_of(head)


def signs_only(sign_of_head=1):
    """A model that keeps one bit of each weight, and the same model on all of them."""

    def matmul(x, w):
        return x @ w.T * (sign_of_head if len(w) == tiny.VOCABULARY else 1)

    matmul.pack = lambda w: np.sign(w) * 3 * np.abs(w).mean()
    matmul.unpack = lambda w: w
    sets = NUMPY.replace(matmul=matmul), NUMPY
    return [tiny.model(tiny.transformer(kernels=kernels, precision="f32")) for kernels in sets]


def test_a_lossy_matmul_drifts_from_its_own_weights_only_by_its_bugs():
    yours, ours = signs_only()
    assert measure_drift(yours, ours).largest < 1e-3
    assert mean_divergence(yours, ours) > 1
    with pytest.raises(Wrong, match="goes wrong in prefill"):
        measure_drift(*signs_only(sign_of_head=-1))


def test_the_mean_divergence_is_that_of_the_textbook(monkeypatch):
    monkeypatch.setattr("metalchat_ref.workbench.drift.PASSAGE", PASSAGE[:50])
    yours, ours = signs_only()
    ids = ours.tokenizer.encode(PASSAGE[:50])[:-1]
    p, q = (NUMPY.softmax(model.transformer.logits(ids).astype(float)) for model in (ours, yours))
    assert mean_divergence(yours, ours) == pytest.approx((p * np.log(p / q)).sum(axis=1).mean(), rel=1e-3)


@pytest.mark.parametrize("declares_unpack", [False, True])
@pytest.mark.parametrize(
    ("wrong_name", "rows", "message"),
    [
        ("lm_head", 1, "in lm_head: with T=1"),
        ("model.layers.1.mlp.down_proj", 7, "in down_proj of layer 1: with T=7"),
        ("none of them", 1, None),
    ],
)
def test_a_bug_that_only_one_named_matrix_meets_is_found(wrong_name, rows, message, declares_unpack):
    def matmul(x, packed):
        w, name = packed
        return x @ (w + 0.1 * w.std() * (name == wrong_name and len(x) == rows)).T

    matmul.pack = lambda w, name: (w, name)
    if declares_unpack:
        matmul.unpack = lambda packed: packed[0]
    yours, ours = (tiny.transformer(kernels=kernels) for kernels in (NUMPY.replace(matmul=matmul), NUMPY))
    with pytest.raises(Wrong, match=message) if message else nullcontext():
        check_matrices(yours, ours)
