import pytest

from interpreter.mustache import render


@pytest.mark.parametrize("rows", [10, 1000])
def test_render(benchmark, rows):
    benchmark(render, "{{#rows}}{{city}}: {{degrees}}\n{{/rows}}", {"rows": [{"city": "Oslo", "degrees": 3}] * rows})
