import html
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interpreter.mustache import render
from metalchat_ref import InputError
from tests.interpreter.support import json_values
from tests.support import shared


@pytest.mark.parametrize("part", ["comments", "delimiters", "interpolation", "inverted", "sections"])
def test_the_mustache_specification_holds_except_for_escaping_null_and_partials(part):
    cases = json.loads(shared(f"mustache/{part}.json").read_text(encoding="utf-8"))["tests"]
    differing = {
        case["name"] for case in cases if render(case["template"], case["data"]) != html.unescape(case["expected"])
    }
    assert differing == {case["name"] for case in cases if "Null Interpolation" in case["name"] or "partials" in case}


def test_nothing_is_escaped():
    assert render("{{q}} {{{q}}}", {"q": 'a<b & "c"'}) == 'a<b & "c" a<b & "c"'


def test_falsy_values_are_printed():
    assert render("{{n}}{{#v}}[{{.}}]{{/v}}", {"n": 0, "v": [3, 0, ""]}) == "0[3][0][]"


@given(json_values)
def test_a_string_is_inserted_as_it_is_and_any_other_value_as_json(value):
    text = render("{{v}}", {"v": value, "x": "rendered twice"})
    assert (text if isinstance(value, str) else json.loads(text)) == value


def test_blanks_may_precede_the_sigil():
    assert render("{{ #a.b }}<{{ . }}>{{ /a.b }}", {"a": {"b": [1, 2]}}) == "<1><2>"


def test_neither_files_nor_attributes_are_reachable(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret.mustache").write_text("secret")
    assert render("[{{> secret}}{{s.upper}}{{s.__class__}}{{keys}}]", {"s": "x"}) == "[]"


@pytest.mark.parametrize("template", ["kept {{#a}} open", "{{/a}}", "{{#a}}{{/b}}", "{{=x=}}", "{{a}} {{b"])
def test_a_broken_template_is_refused(template):
    with pytest.raises(InputError, match="not valid mustache"):
        render(template, {})


@given(
    st.lists(st.sampled_from(["{{", "}}", "{", "}", "#", "/", "^", "=", ">", "!", ".", "a", " ", "\n"])).map("".join)
)
def test_any_text_renders_or_is_refused(template):
    try:
        assert isinstance(render(template, {"a": [1]}), str)
    except InputError as error:
        assert "mustache" in str(error)


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{#a}}" * 40 + "{{/a}}" * 40, "nested more than"),
        ("{{a}}" + " \t" * 50_000 + "x", "blanks in a row"),
        ("{{ " * 20_000 + "{{=", "never closed"),
    ],
    ids=["deep", "blank", "open"],
)
def test_what_would_take_minutes_is_refused(template, cause):
    with pytest.raises(InputError, match=cause):
        render(template, {"a": [1, 2]})
