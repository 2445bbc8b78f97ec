import jinja2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref import InputError, sandbox
from metalchat_ref.generation.dialect import Template


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n{% if %}", "line 2"),
        ("{{ x | nonsense }}", "nonsense"),
        ("{{ raise_exception('no way') }}", "no way"),
        ("{{ x.__class__.__mro__ }}", "unsafe"),
        ("{{ x.append(1) }}", "unsafe"),
        ("{% include 'file' %}", "no loader"),
        pytest.param("x" * 200_001, "longer than", id="long"),
        pytest.param("{{" + "(" * 5000 + "}}", "nested too deeply", id="deep expression"),
        pytest.param("{% for a in x %}" * 30 + "{% endfor %}" * 30, "nested too deeply", id="deep loops"),
        ("{{ 9 ** 999999999 }}", "larger than"),
        ("{{ '{0.__class__.__mro__}'.format(x) }}", "unsafe"),
        ("{% set n = namespace(s='a') %}{% for a in x %}{% set n.s = n.s ~ n.s %}{% endfor %}", "larger than"),
        ("{% set a = [1, 1] %}" + "{% set a = [a, {0: a}] %}" * 40, "larger than"),
        ("{% set a = 'a' * 5000 %}{% set b %}{% for _ in x %}{{ a }}{% endfor %}{% endset %}", "larger than 1,000,000"),
        ("{% set a = ['a'] %}" + "{% set a = a + a %}" * 40, "larger than"),
        pytest.param("{{ " + "9" * 5000 + " }}", "digits", id="long number"),
        ("{% for a in x %}{{ 'a' * 5000 }}{% endfor %}", "larger than"),
        ("{% for a in x %}{% for b in x %}{% for c in x %}{% endfor %}{% endfor %}{% endfor %}", "ran for more"),
        ("{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(40) }}", "ran for more"),
    ],
)
def test_a_broken_or_runaway_template_is_refused(source, message, monkeypatch):
    monkeypatch.setattr(sandbox, "MAX_SIZE", 10_000)
    monkeypatch.setattr(sandbox, "MAX_ESTIMATE", 1_000_000)
    monkeypatch.setattr(sandbox, "MAX_SECONDS", 0.2)
    with pytest.raises(InputError, match=message):
        Template(source).render({"x": [0] * 10_000})


@pytest.mark.parametrize(
    "expression",
    [
        "'a' * 99999",
        "['a' * 999] * 999",
        "'' | center(99999)",
        "'a' | center(width=99999)",
        "'a'.zfill(99999)",
        "('a' | safe).ljust(99999)",
        "['a'] | map('center', 99999) | list",
        "[1] | batch(99999, 0) | list",
        "('\\n' * 999) | indent(999, blank=true)",
        "[[1]] | tojson(indent=99999)",
        "('a' * 999).replace('a', 'b' * 999)",
        "range(999) | map('string') | join('a' * 999)",
        "([[1]] * 999) | sum(start=[])",
        "'%99999d' % 1",
        "'%99999d' | format(1)",
        "'{:>99999}'.format(1)",
    ],
)
def test_one_operation_that_would_make_too_much_is_refused_before_it_runs(expression, monkeypatch):
    template = "{{ (" + expression + ") | length }}"  # the result is never printed or stored, where it would be seen
    assert Template(template).render({}).isdigit()
    monkeypatch.setattr(sandbox, "MAX_ESTIMATE", 10_000)
    with pytest.raises(InputError, match="larger than 10,000$"):
        Template(template).render({})


@given(text=st.text("ab"), times=st.integers(0, 9), items=st.lists(st.integers()))
def test_within_the_limits_a_template_gives_what_plain_jinja_does(text, times, items):
    source = (
        "{% macro twice(x) %}{{ x ~ x }}{% endmacro %}{% set block | upper %}{{ twice(text) }}{% endset %}"
        "{% for a, b in [(block, text * times)] %}{{ a + b | replace('a', b) }}{% endfor %}"
        "{% filter center(times) %}{{ {'n': items | sum, 'all': items | map('abs') | join(text)} }}{% endfilter %}"
    )
    values = {"text": text, "times": times, "items": items}
    assert sandbox.render(sandbox.Sandbox({}).load(source), values) == jinja2.Template(source).render(values)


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
    assert Template(source).render(values) == jinja2.Template(source).render(values)
