import pytest

from metalchat_ref import load
from metalchat_ref.trace import Trace, write_page
from tests.support import SMALL_MODEL


@pytest.mark.parametrize("tokens", [40, 400])
def test_trace_a_prompt_and_write_its_page(benchmark, tmp_path, tokens):
    model = load(SMALL_MODEL)
    benchmark.pedantic(lambda: write_page(Trace(model, range(tokens)), tmp_path / "page.html"), rounds=2)
