from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.peers import chart, page
from bench.peers.results import Result, merge, read
from metalchat_ref.errors import InputError

PROGRAMS = {"ours": {"version": "commit abc"}, "llama.cpp": {"version": "7", "settings": "-fa on"}}
WIN = Result("decode", "M-1B", "q8", "llama.cpp", "tokens/s", [150], [100], "", "CPU", "2027", PROGRAMS)
figure = st.floats(0.01, 1e4)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "new" / "performance.json"


@given(st.lists(figure, min_size=1, max_size=5), figure)
def test_drift_that_both_sides_share_leaves_the_ratio_alone(drift, gain):
    rate = replace(WIN, ours=[gain * speed for speed in drift], theirs=drift)
    cost = replace(WIN, unit="s", ours=[1 / x for x in rate.ours], theirs=[1 / x for x in rate.theirs])
    assert rate.ratio == pytest.approx(gain) == cost.ratio


def test_a_figure_with_no_peer_has_no_ratio(file):
    merge(file, replace(WIN, row="compile", peer="", unit="s", ours=[8.4], theirs=[]))
    page.write(file)
    assert "| First start ever (s) | 8.40 |" in file.with_suffix(".md").read_text(encoding="utf-8")


def test_a_new_result_replaces_only_its_own_comparison(file):
    others = [replace(WIN, peer="OpenVINO"), replace(WIN, precision="q4"), replace(WIN, machine="another")]
    for result in WIN, *others, replace(WIN, ours=[1]):
        merge(file, result)
    assert read(file) == [*others, replace(WIN, ours=[1])]


def test_parts_of_a_row_stand_side_by_side_until_it_goes_wrong(file):
    parts = [replace(WIN, part="reading"), replace(WIN, part="writing")]
    for result in *parts, *parts:
        merge(file, result)
    assert read(file) == parts
    merge(file, wrong := replace(WIN, ours=[], theirs=[], note="wrong output: x"))
    assert read(file) == [wrong]


def test_a_record_without_a_part_is_read(file):
    merge(file, WIN)
    older = file.read_text(encoding="utf-8").replace(', "part": ""', "")
    file.write_text(older, encoding="utf-8")
    assert "part" not in older and read(file) == [WIN]


def test_each_figure_stands_under_its_own_model_and_precision():
    big, small = replace(WIN, row="bytes", unit="MB"), replace(WIN, row="bytes", unit="MB", model="M-90M", ours=[7])
    assert page.grid([big, replace(big, precision="q4", peer="other", theirs=[3]), small]).splitlines() == [
        "| Work | 90M q8 | 1B q8 | 1B q4 |",
        "| --- | --- | --- | --- |",
        "| Size of the weights (MB) | 7.00 | 150 | 150 |",
        "| ↳ llama.cpp | 100 | 100 |  |",
        "| ↳ other |  |  | 3.00 |",
    ]


@pytest.mark.parametrize(("note", "kept"), [("absent: x", True), ("failed: x", True), ("wrong output: x", False)])
def test_only_a_wrong_output_erases_figures(file, note, kept):
    new = replace(WIN, ours=[], theirs=[], note=note)
    merge(file, WIN)
    merge(file, new)
    assert read(file) == [WIN if kept else new]


@pytest.mark.parametrize("text", ["", "[]", '{"format_version": 2, "results": []}'])
def test_another_file_is_refused_and_left_alone(tmp_path, text):
    (tmp_path / "x.json").write_text(text)
    with pytest.raises(InputError, match="x.json is not a file of benchmark results"):
        merge(tmp_path / "x.json", WIN)
    assert (tmp_path / "x.json").read_text() == text


def test_the_page_shows_losses_and_absences_of_the_last_machine(file):
    merge(file, replace(WIN, machine="an old one", model="elsewhere"))
    merge(file, replace(WIN, ours=[40, 50, 90], theirs=[100, 100, 100]))
    merge(file, replace(WIN, peer="OpenVINO", ours=[], theirs=[], note="absent: <a>|b"))
    page.write(file)
    text = file.with_suffix(".md").read_text(encoding="utf-8")
    assert "| Decode, drafting off (tokens/s) | 50.0 |  |\n| ↳ llama.cpp | 0.50x | 3 |" in text
    assert "| Decode, drafting off | llama.cpp | 1B q8 0.50x |" in text  # among the losses
    assert r"absent: \<a\>\|b" in text and "elsewhere" not in text
    assert chart.SLOWER in file.with_suffix(".svg").read_text(encoding="utf-8")


@given(st.text(st.characters(categories=["L", "P", "S"]), min_size=1), st.floats(0.1, 2.5))
def test_bars_are_in_proportion_whatever_the_model_is_called(name, ratio):
    results = [replace(WIN, model=name, precision=p, ours=[100 * ratio * n]) for p, n in [("q8", 1), ("q4", 2)]]
    svg = ElementTree.fromstring(chart.draw(results, name))
    _, short, long = (float(rect.get("width")) for rect in svg.findall("{*}rect"))
    assert long == pytest.approx(2 * short, abs=0.2) and name in svg.itertext()
