"""All that the interpreter itself says to a model whose chat template has no place for tools.

Small models are very sensitive to these words. After changing them, run `python -m bench.interpreter.calls`.
"""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

from interpreter.declarations import Declaration
from interpreter.mustache import as_text

FORMAT = (
    'To call a function, respond in JSON, in this format:\n{"name": "function_name", "arguments": {"parameter": value}}'
)
COMMANDS = "You have these tools:\n{}\n\nWhen a tool can answer the question, call it. Otherwise answer in plain text."
RESULT = "The result of {} is: {}"
AFTER_RESULTS = "Tell me the answer in a sentence."  # or it makes the same call again


def examples(declarations: Iterable[Declaration]) -> list[dict[str, str]]:
    """Told the format, a 360M model uses it for every question or for none. Shown both kinds of reply, it chooses."""
    texts = ["What is the capital of Japan?", "The capital of Japan is Tokyo."]
    for command in declarations:
        arguments = {key: made_up(schema, at) for at, (key, schema) in enumerate(command.properties.items())}
        texts.append(f"{command.description.rstrip('.')}: {', '.join(map(as_text, arguments.values()))}")
        texts.append(f"<tool_call>{as_text({'name': command.name, 'arguments': arguments})}</tool_call>")
    texts += ["Give me an idea for dinner.", "Try pasta with tomato sauce."]
    return [{"role": role, "content": text} for role, text in zip(cycle(["user", "assistant"]), texts)]


def made_up(schema: dict[str, Any], at: int) -> Any:
    """A value of the right type for parameter number `at`, and unlike its neighbours'."""
    if listed := schema.get("enum"):
        return listed[at % len(listed)]
    values = {"number": 3 + 4 * at, "integer": 3 + 4 * at, "boolean": True, "array": [], "object": {}}
    return schema.get("default", values.get(str(schema.get("type")), "example"))
