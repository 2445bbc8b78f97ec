"""The kernels' tests again, compiled for each lesser CPU that this one can stand in for."""

import pytest

from metalchat_ref.kernels.simd.target import BF16_DOT, TARGET
from tests.metalchat_ref.kernels.support import finish, start_python

FOLDER = "tests/metalchat_ref/kernels"
AVX2 = "+avx2,+fma,+f16c"
AVX512 = f"{AVX2},+avx512f,+avx512vl,+avx512dq,+avx512bw,+avx512vnni"
# For each: whether it can run here, numba's CPU name and features, and the tests whose code differs there.
LESSER = {
    "avx512": (BF16_DOT, "cascadelake", AVX512, "bf16 and not threads"),
    "avx2": (TARGET == "avx512", "haswell", AVX2, "not test_threads and not test_custom"),
    "generic": (TARGET != "generic", "generic", "", "not threads and not test_custom"),
}
CHILD = f"""
import sys, pytest
from metalchat_ref.kernels.simd.target import BF16_DOT, TARGET
assert TARGET == sys.argv[1] and not BF16_DOT
sys.exit(pytest.main(["{FOLDER}", "--ignore={FOLDER}/simd", "-q", "-p", "no:cacheprovider", "-k", sys.argv[2]]))
"""


@pytest.fixture(scope="module")
def runs():
    """All at once, since most of their time goes on compiling. Three threads share work less evenly than two."""
    started = {
        target: start_python(
            "-c", CHILD, target, tests, NUMBA_CPU_NAME=cpu, NUMBA_CPU_FEATURES=has, NUMBA_NUM_THREADS=3
        )
        for target, (possible, cpu, has, tests) in LESSER.items()
        if possible
    }
    yield started
    for process in started.values():
        process.kill()
        process.wait()


@pytest.mark.parametrize("target", LESSER)
def test_the_kernels_are_right_on_a_lesser_cpu(runs, target):
    if target not in runs:
        pytest.skip(f"this CPU's own target is {TARGET}")
    assert " passed" in finish(runs[target])[0]
