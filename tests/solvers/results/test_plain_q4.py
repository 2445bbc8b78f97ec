"""plain-q4/ was written, with a limit of 2, when q4 was plain rounding. Never regenerate it."""

import json
import shutil
from pathlib import Path

import pytest

from metalchat_ref import InputError, load
from solvers import run_task
from solvers.results.comparison import compare_folders
from tests import tiny


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("plain-q4"), tmp_path / "old"))
    tiny.save(Path("model"))
    [folder] = Path("folders").rename("results").iterdir()
    return folder


def run(model="model", **options):
    return run_task("task.yaml", model, "rows.jsonl", max_tokens=2, **options)


def test_it_is_never_continued_with_the_calibrated_q4(old):
    before = (old / "samples.jsonl").read_bytes()
    with pytest.raises(InputError, match="another run .*q4_recipe was None"):
        run(precision="q4", out=old)
    assert run(precision="q4").out != old
    assert (old / "samples.jsonl").read_bytes() == before


def test_it_still_opens_to_be_compared(old):
    assert {each["n"] for each in compare_folders(old, run(precision="q4").out)} == {2}


@pytest.mark.parametrize("precision", ["q4", "q8"])
def test_only_q4_records_a_recipe_when_the_model_is_loaded_already(old, precision):
    spec = json.loads((run(load("model", precision=precision)).out / "run.json").read_text())
    assert ("q4_recipe" in spec["models"]["model"]) == (precision == "q4")
