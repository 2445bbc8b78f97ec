import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.kernels import NUMPY, OPS
from metalchat_ref.trace import Trace
from metalchat_ref.workbench.inputs import Inputs
from metalchat_ref.workbench.specs import SPECS, count_weights
from tests import tiny


def test_every_op_has_a_spec():
    assert tuple(SPECS) == OPS


@pytest.mark.parametrize("case", ["llama-biases", "gemma3"])
@pytest.mark.parametrize("op", ["matmul", "rms_norm", "rope", "activation"])
def test_the_timed_calls_are_those_that_a_layer_makes(op, case):
    model = tiny.model(tiny.transformer(case))
    calls = Trace(model, tiny.ids(5), max_tokens=1).steps[0].calls
    made = [call.shapes for call in calls if call.place[:2] == (op, 0)]
    timed = [getattr(Inputs(), op)(**sizes) for sizes in SPECS[op].in_model(model.transformer.config, 5)]
    assert sorted([arg.shape for arg in args if hasattr(arg, "shape")] for args in timed) == sorted(made)


@given(st.integers(1, 70), st.integers(0, 200))
def test_attention_counts_four_flops_for_each_entry_of_each_key_that_a_query_sees(T, cached):
    sizes = {"T": T, "G": 1, "H": 3, "Dh": 2, "cached": cached}
    layout = Inputs().attention(**sizes)[3]
    assert SPECS["attention"].flops(**sizes) == 4 * 3 * 2 * np.sum(layout.positions + 1)


@pytest.mark.parametrize("case", ["llama2", "qwen3", "gemma3"])
def test_the_count_of_weights_is_what_a_float32_model_holds(case):
    transformer = tiny.transformer(case, kernels=NUMPY, precision="f32")
    assert 4 * count_weights(transformer.config) == transformer.weight_bytes
