from hypothesis import example, given, settings
from hypothesis import strategies as st

from solvers.results.terminal import progress_bar, show
from solvers.running.batcher import Progress
from tests.solvers.support import solve


@settings(max_examples=10)
@given(text=st.text())
@example(text="\x1b[2J[/red][bold]")
def test_a_score_comes_with_its_counts_and_text_stays_text(tmp_path_factory, capsys, text):
    rows = [{"q": text[:20], "a": "?" * 21}, {"q": "[/b]" + "x" * 20, "a": "?"}]
    show(solve(tmp_path_factory.mktemp("run"), rows=rows, max_tokens=20))
    shown = capsys.readouterr().out
    assert "2 rows, 0 errors, 1 replies cut by --max-tokens" in shown and "is_correct_mean" in shown
    assert "[/b]xx" in shown and "\x1b" not in shown


def test_the_bar_shows_tokens_a_second(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar() as watch:
        watch(Progress(total=9, done=1, tokens=5))
        watch(Progress(total=9, done=2, tokens=50))
    shown = capsys.readouterr().err
    assert "2/9" in shown and "tokens/s" in shown
