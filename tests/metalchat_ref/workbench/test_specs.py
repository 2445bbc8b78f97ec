import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.kernels import OPS
from metalchat_ref.trace import Trace
from metalchat_ref.workbench.inputs import Inputs
from metalchat_ref.workbench.specs import SPECS
from tests import tiny


def test_every_op_has_a_spec():
    assert tuple(SPECS) == OPS


@pytest.mark.parametrize("case", ["llama-biases", "gemma3"])
def test_the_timed_matmuls_are_those_that_a_layer_makes(case):
    model = tiny.model(tiny.transformer(case))
    calls = Trace(model, tiny.ids(5), max_tokens=1).steps[0].calls
    made = [call.shapes for call in calls if call.place[:2] == ("matmul", 0)]
    specified = SPECS["matmul"].in_model(model.transformer.config, 5)
    assert [[arg.shape for arg in Inputs().matmul(**sizes)] for sizes in specified] == made


@given(st.integers(1, 70), st.integers(0, 200))
def test_attention_counts_four_flops_for_each_entry_of_each_key_that_a_query_sees(T, cached):
    sizes = {"T": T, "G": 1, "H": 3, "Dh": 2, "cached": cached}
    layout = Inputs().attention(**sizes)[3]
    assert SPECS["attention"].flops(**sizes) == 4 * 3 * 2 * np.sum(layout.positions + 1)
