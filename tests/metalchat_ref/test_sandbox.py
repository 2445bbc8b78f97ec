import tracemalloc

import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref import InputError, sandbox
from metalchat_ref.generation.chat import ChatTemplate
from tests import tiny


def render(source, variables):
    return sandbox.render(sandbox.Sandbox({}).load(source), variables)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{{ x | nonsense }}", "nonsense"),
        ("{{ x.__class__.__mro__ }}", "unsafe"),
        ("{% include 'file' %}", "no loader"),
        pytest.param("{{" + "(" * 5000 + "}}", "nested too deeply", id="deep expression"),
        pytest.param("{% for a in x %}" * 30 + "{% endfor %}" * 30, "nested too deeply", id="deep loops"),
        ("{{ 9 ** 999999999 }}", "larger than"),
        ("{{ '{0.__class__.__mro__}'.format(x) }}", "unsafe"),
        ("{% set n = namespace(s='a') %}{% for a in x %}{% set n.s = n.s ~ n.s %}{% endfor %}", "larger than"),
        ("{% set a = 'aa' %}" + "{% set a = a.replace('a', 'aa') %}" * 40, "larger than"),
        ("{{ 'a' | center(99999) | length }}", "larger than"),
        ("{% set a = ['a'] %}" + "{% set a = a + a %}" * 40, "larger than"),
        pytest.param("{{ " + "9" * 5000 + " }}", "digits", id="long number"),
        ("{% for a in x %}{{ 'a' * 5000 }}{% endfor %}", "larger than"),
        ("{% for a in x %}{% for b in x %}{% for c in x %}{% endfor %}{% endfor %}{% endfor %}", "ran for more"),
        ("{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(40) }}", "ran for more"),
    ],
)
def test_a_broken_or_runaway_template_is_refused(source, message, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SIZE", 10_000)
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.2)
    with pytest.raises((InputError, jinja2.TemplateError, TypeError), match=message):
        render(source, {"x": [0] * 10_000})


@pytest.mark.parametrize("expression", ["'a' * 10**15", "10**15 * [1]", "2 ** (10**15)", "2**999999 * 2**999999"])
def test_arithmetic_that_would_make_too_much_is_refused_before_it_runs(expression):
    with pytest.raises(InputError, match="larger than"):
        render("{% set unused = " + expression + " %}", {})


@given(st.text(), st.integers(0, 30), st.integers(0, 30))
def test_the_limit_on_the_result_is_exact(text, times, limit):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sandbox, "MAX_SIZE", limit)
        source = "{% for _ in range(times) %}{{ text }}{% endfor %}"
        if len(text) * times <= limit:
            assert render(source, {"text": text, "times": times}) == text * times
        else:
            with pytest.raises(InputError, match="larger than"):
                render(source, {"text": text, "times": times})


@given(text=st.text("ab"), times=st.integers(0, 9), items=st.lists(st.integers()))
def test_within_the_limits_a_template_gives_what_plain_jinja_does(text, times, items):
    source = (
        "{% macro twice(x) %}{{ x ~ x }}{% endmacro %}{% set block | upper %}{{ twice(text) }}{% endset %}"
        "{% for a, b in [(block, text * times)] %}{{ a + b | replace('a', b) }}{% endfor %}"
        "{% filter center(times) %}{{ {'n': items | sum, 'all': items | map('abs') | join(text)} }}{% endfilter %}"
    )
    values = {"text": text, "times": times, "items": items}
    assert render(source, values) == jinja2.Template(source).render(values)


@pytest.mark.parametrize(
    "source",
    [
        "{{ 'N people' | replace('N', 6700000000) }} {{ text | replace('N', 12345) }}",
        "{{ 1700000000000 * 0.001 }} {{ 3000000000 ** 0.5 }} {{ 1700000000 | round }} {{ 17000000000 % 7 }}",
        """{{ 'JSON like {"ts": 1700000000} for %s' | format('you') }}""",
        "{{ range(20000) | list | batch(10000) | list | length }} {{ 17000000000 | tojson }}",
        "{% set n = namespace(t='') %}{% for _ in range(2000) %}{% set n.t = n.t + text[:300] %}{% endfor %}{{ n.t }}",
        "{% for _ in range(6000) %}{{ text.lower()[0] }}{% endfor %}",
    ],
)
def test_ordinary_work_on_large_values_is_allowed(source):
    values = {"text": "abcdeN " * 15_000}
    assert render(source, values) == jinja2.Template(source).render(values)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n{% if %}", "line 2"),
        ("{{ raise_exception('no way') }}", "no way"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{% include 'file' %}", "no loader"),
        pytest.param("x" * 200_001, "longer than", id="long"),
    ],
)
def test_a_chat_templates_failure_is_one_message(source, message):
    with pytest.raises(InputError, match=message):
        ChatTemplate(source, tiny.tokenizer()).render([{"role": "user", "content": "Hi"}])


@pytest.mark.parametrize(
    "expression",
    [
        "'a' | center(10**8)",
        "['a'] | map('center', width=10**8) | list",
        "'a'.ljust(10**8)",
        "'a'.encode().zfill(10**8)",
        "('\\t' * 10**4).expandtabs(10**4)",
        "('\n' * 10**4) | indent(10**4, blank=true)",
        "[1] | batch(10**8, 0) | list",
        "1 | round(10**8, 'ceil')",
        "'%100000000s' % 'a'",
        "'%.*f' | format(10**8, 1)",
        "'{:>100000000}'.format('a')",
        "'{:{width}}'.format('a', width=10**8)",
        "('a' * 10**4).replace('a', 'b' * 10**4)",
        "('a' * 10**4) | replace('a', new='b' * 10**4)",
        "range(10**4) | map('string') | join('a' * 10**4)",
        "('a' * 10**4).join(['b'] * 10**4)",
        "['a' * 10**4] * 10**4",
        "('a' | safe).center(10**8)",
    ],
)
def test_what_a_width_or_a_repeat_would_make_is_refused_before_it_takes_memory(expression):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="larger than"):
            render("{{ " + expression + " }}", {})
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()
