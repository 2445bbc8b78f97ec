import pytest

from metalchat_ref.kernels import NUMBA, OPS
from metalchat_ref.workbench.checking import check


@pytest.mark.parametrize("op", OPS)
def test_check_every_case_of_an_op(benchmark, op):
    benchmark.pedantic(check, [NUMBA, op], rounds=3, warmup_rounds=1)
