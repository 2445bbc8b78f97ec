"""The scripts behind the book's pictures and timings still run. `tests/test_docs.py` runs its pages."""

import runpy
import sys
from xml.etree import ElementTree

import pytest

from metalchat_ref.workbench import timing
from tests import tiny
from tests.support import ROOT, SMALL_MODEL

sys.path.append(str(ROOT / "docs/book/drawing"))
import canvas  # noqa: E402
import draw  # noqa: E402
import of_speed  # noqa: E402


def test_every_picture_has_a_function_that_draws_it():
    assert {file.stem for file in (ROOT / "docs/book/pictures").iterdir()} == set(draw.PICTURES)


@pytest.mark.parametrize("name", draw.PICTURES)
def test_a_picture_can_be_drawn_from_the_small_model(name, monkeypatch):
    for module in canvas, of_speed:
        monkeypatch.setattr(module, "DEFAULT_MODEL", SMALL_MODEL)
    picture = ElementTree.fromstring(draw.PICTURES[name]().svg())
    assert picture.findall(".//{*}text")


def test_the_steps_of_chapter_2_can_be_timed(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(timing, "REST", 0)
    runpy.run_path(ROOT / "docs/book/steps.py")["main"](str(tiny.save(tmp_path)))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [row[0] for row in rows] == 4 * ["prefill"] + 5 * ["decode"]
    assert all(int(row[-1]) > 0 for row in rows)
