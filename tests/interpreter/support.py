from hypothesis import strategies as st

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
    | st.text(max_size=3),
    max_size=5,
).map("".join)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | awkward_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_text, inner, max_size=3),
    max_leaves=8,
)


def declaration(name, parameters):
    return {"name": name, "type": "function", "description": f"do {name}", "parameters": parameters}
