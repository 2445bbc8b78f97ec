import re

import pytest
from click.testing import CliRunner

from metalchat_ref.cli import kernels as command
from metalchat_ref.cli.main import main
from metalchat_ref.kernels import OPS
from metalchat_ref.workbench import timing
from tests import tiny
from tests.support import ROOT

EXAMPLES = ROOT / "docs/examples"
MINE = """
from metalchat_ref.kernels import NUMBA, NUMPY
def rope(x, cos, sin): return NUMBA.rope(x, cos, sin)
def softmax(x): return NUMPY.softmax(x)
def moody(x, weight, eps): return NUMBA.rms_norm(x, weight, eps) * (1 + 1e-6 * (len(x) > 1))
def matmul(x, w): return x @ w.T
def rounding(x, w): return NUMPY.pack(x, "q8") @ w.T
def wrong_head(x, w): return x @ w.T * (-9 if w.shape == (270, 36) else 1)
def wrong_here(x, w): return x @ w.T * (1.05 if w.shape == (100, 36) else 1)
def nan_head(x, w): return x @ w.T * (float("nan") if w.shape == (270, 36) else 1)
def halves(x, w): return x @ w.T.astype("float32")
halves.pack = lambda w: w.astype("float16")
halves.unpack = lambda w: w
def headless(x, w): return x @ w.T
headless.pack = lambda w, name: 0 * w if name == "lm_head" else w
headless.unpack = lambda w: w
"""


def kernels(*arguments):
    return CliRunner().invoke(main, ["kernels", "--threads", "1", *arguments], catch_exceptions=False)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Runs the whole workbench, briefly, on a tiny model."""
    monkeypatch.setattr(timing, "RING_BYTES", 1 << 16)
    monkeypatch.setattr(timing, "ROWS", (1, 32))
    monkeypatch.setattr(timing, "TURN", 1e-4)
    monkeypatch.setattr(timing, "REST", 0)
    (tmp_path / "mine.py").write_text(MINE)
    model = str(tiny.save(tmp_path / "model"))

    def run(op, name, *more, exit_code=0):
        result = kernels("--model", model, "--kernel", f"{op}={tmp_path}/mine.py:{name}", *more)
        assert result.exit_code == exit_code, result.output
        return result.output

    return run


def test_alone_it_lists_every_op_with_its_signature():
    output = kernels().output
    assert re.findall(r"^(\w+)\(", output, re.M) == list(OPS) and "rope(x, cos, sin)\n    x (T, H, Dh)" in output


def test_a_wrong_kernel_exits_1_with_its_smallest_case_before_any_model_loads():
    result = kernels("--kernel", f"rope={EXAMPLES}/wrong.py:second", "--model", "./absent")
    assert result.exit_code == 1 and "T=1, H=1, Dh=4" in result.output and "definition = " in result.output


@pytest.mark.parametrize("arguments", [["--kernel", "rope"], ["--draft", "lookup"], ["--check-only"]])
def test_refused_input_exits_2(arguments):
    assert kernels(*arguments).exit_code == 2


def test_our_own_kernel_changes_no_logit_and_keeps_its_bits(bench):
    output = bench("rope", "rope", "--draft", "off")
    assert re.findall(r"^ +32  (\w+)", output, re.M) == ["yours", "numpy", "ours"]
    assert "by at most 0;" in output and "token by token: yes" in output


def test_a_kernel_that_depends_on_its_batch_is_found_out(bench):
    output = bench("rms_norm", "moody")
    assert "by at most 0;" not in output and "token by token: no" in output


@pytest.mark.parametrize("name", ["wrong_head", "nan_head"])
def test_a_kernel_that_passes_every_case_and_spoils_the_model_exits_1_untimed(bench, name):
    output = bench("matmul", name, exit_code=1)
    assert "passes all" in output and "The model goes wrong" in output and "GB/s" not in output


def test_the_matrix_on_which_a_kernel_is_wrong_is_named(bench):
    assert "goes wrong in lm_head" in bench("matmul", "wrong_head", exit_code=1)


def test_a_kernel_is_checked_on_the_shapes_that_it_is_timed_on(bench):
    assert "fails, first on T=1, inputs=36, outputs=100" in bench("matmul", "wrong_here", exit_code=1)


def test_a_kernel_that_rounds_passes(bench):
    assert "by at most 0." in bench("matmul", "rounding", "--precision", "q4")


def formats(output):
    """Each kernel set's bytes a weight, and KL divergence."""
    rows = re.findall(r"^(yours|ours.*?) +(\d\.\d{3}) +(\d+\.\d{4})$", output, re.M)
    return {label: (float(size), float(divergence)) for label, size, divergence in rows}


def test_a_lossy_matmul_stands_beside_our_formats_in_size_divergence_and_speed(bench):
    output = bench("matmul", "halves", "--precision", "f32")
    table = formats(output)
    assert list(table) == ["yours", "ours", "ours, q8", "ours, q4"]
    assert "0.02% off" in output and table["yours"][0] == 2
    assert table["ours"][1] == 0 <= table["yours"][1] < table["ours, q8"][1] < table["ours, q4"][1]
    assert re.search(r"^ours, q4 .*x .*x$", output, re.M)


def test_a_format_that_loses_one_named_matrix_shows_in_its_divergence_from_the_unquantised_model(bench):
    table = formats(bench("matmul", "headless", "--precision", "q8", "--kernels", "numpy"))
    assert list(table) == ["yours", "ours", "ours, q4"]
    assert 0 < 100 * table["ours"][1] < table["yours"][1]


def test_a_softmax_is_also_held_against_ours_on_the_same_unfused_path(bench):
    assert re.search(r"^ours, unfused +\d", bench("softmax", "softmax"), re.M)


def test_a_slow_kernel_is_not_timed_on_more_rows_and_the_report_says_so(bench, monkeypatch):
    monkeypatch.setattr(command, "PATIENCE", 0)
    output = bench("matmul", "matmul", "--kernels", "numpy")
    assert "not timed" in output and re.findall(r"^ +(\d+)  (\w+)", output, re.M) == [("1", "yours"), ("1", "numpy")]


@pytest.mark.parametrize("rung", ["loops", "threads", "panels", "tile"])
def test_every_rung_of_the_ladder_is_right(rung):
    result = kernels("--check-only", "--precision", "f32", "--kernel", f"matmul={EXAMPLES}/ladder.py:{rung}")
    assert result.exit_code == 0 and "passes all" in result.output
