import json

import pytest

from interpreter import JsonCommandScanner
from tests.interpreter.support import MULTIPLY

CALL = '<tool_call>{"name": "multiply", "arguments": {"a": "12135", "b": 9312}}</tool_call>'


@pytest.mark.parametrize("repeats", [1, 100])
@pytest.mark.parametrize("text", [CALL, 'Plain text, with {"some": "JSON"} in it. '], ids=["calls", "text"])
def test_scan(benchmark, text, repeats):
    scanner = JsonCommandScanner()
    scanner.declare(json.dumps(MULTIPLY))
    benchmark(scanner.scan, text * repeats)
