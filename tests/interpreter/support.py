import string

from hypothesis import strategies as st

from interpreter import Interpreter, Message
from tests.scripted import CHATML, scripted_model

CALL = '<tool_call>{"name": "multiply", "arguments": {"a": 6, "b": 7}}</tool_call>'
MULTIPLY = {
    "name": "multiply",
    "type": "function",
    "description": "multiply two numbers",
    "parameters": {
        "a": {"type": "number", "description": "first number"},
        "b": {"type": "number", "description": "second number"},
    },
}

awkward_text = st.lists(
    st.sampled_from(["</tool_call>", "<tool_call>", "{{x}}", '"', "\\", "}", ";", ",", "\n", "é🦩"])
    | st.text(string.printable, max_size=3),
    max_size=5,
).map("".join)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | awkward_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
    max_leaves=8,
)


def declaration(name, parameters):
    return {"name": name, "type": "function", "description": f"do {name}", "parameters": parameters}


def talking(*replies, frame=True, template=CHATML, context=8192, tokenizer=None, **options):
    """An interpreter whose model gives `replies` in turn, and then the last again. `prompts` is what it has read."""
    prompts = []

    def reply(prompt):
        prompts.append(prompt)
        return replies[min(len(prompts), len(replies)) - 1]

    chat = Interpreter(scripted_model(reply, tokenizer, template, context=context), frame=frame, **options)
    chat.prompts = prompts
    return chat


def with_multiply(chat, question="What is 6 times 7?"):
    def multiply(statement):
        chat.calls.append(statement.parameters)
        return str(statement.parameters["a"] * statement.parameters["b"])

    chat.calls = []
    chat.declare_command(MULTIPLY, multiply)
    chat.write(Message("user", question))
    return chat
