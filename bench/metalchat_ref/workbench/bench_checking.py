import runpy

import pytest

from metalchat_ref.kernels import NUMBA, OPS
from metalchat_ref.workbench.checking import check
from tests.support import ROOT


@pytest.mark.parametrize("op", OPS)
def test_check_every_case_of_an_op(benchmark, op):
    benchmark.pedantic(check, [NUMBA, op], rounds=3, warmup_rounds=1)


def test_check_a_lossy_matmul(benchmark):
    kernels = NUMBA.replace(matmul=runpy.run_path(ROOT / "docs/examples/four_bits.py")["matmul"])
    benchmark.pedantic(check, [kernels, "matmul"], rounds=3, warmup_rounds=1)
