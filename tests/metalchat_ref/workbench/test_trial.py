import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref.kernels import NUMPY
from metalchat_ref.workbench import trial
from tests import tiny


@settings(max_examples=5)
@given(st.integers(1, 70))
def test_one_by_one_gives_the_logits_of_a_batch(length):
    transformer, ids = tiny.transformer(kernels=NUMPY, precision="f32"), tiny.ids(length)
    np.testing.assert_allclose(trial.one_by_one(transformer, ids), transformer.logits(ids), atol=1e-4)


def test_drift_is_the_largest_difference_and_the_count_of_equal_choices():
    assert trial.drift(np.array([[0, 1], [5, 1]]), np.array([[0, 2], [2, 3]])) == (3, 1)
