from copy import deepcopy

from hypothesis import given
from hypothesis import strategies as st

from solvers import dtypes as t


@given(role=st.sampled_from(list(t.MessageRole)), text=st.text())
def test_text_becomes_parts_that_still_read_as_text(role, text):
    message = t.Message(role=role.value, content=text)
    assert message.role == role.value and message["role"] is role
    assert message.content[0].type == ("output_text" if role == "assistant" else "input_text")
    assert str(message.content) == text and text[1:3] in message.content and message.content == text
    assert t.Message.model_validate_json(message.model_dump_json()) == message == deepcopy(message)


def test_parts_join_with_newlines_and_can_be_replaced():
    parts = [t.OutputTextContent(text="a"), {"refusal": "b"}, {"type": "input_image", "url": "u"}]
    message = t.AssistantMessage(id="1", status=t.MessageStatus.COMPLETED, content=parts)
    assert message.text == "a\nb"
    message.content = "c"
    assert message.content == [t.OutputTextContent(text="c")]


def test_stored_items_need_no_type_and_keep_unknown_fields():
    stored = [
        {"role": "user", "content": [{"text": "q"}], "agent": "planner"},
        {"call_id": "1", "name": "f", "arguments": "{}"},
        {"call_id": "1", "output": "r"},
        {"type": "reasoning", "summary": []},
    ]
    items = [t.as_item(item) for item in stored]
    assert [type(item) for item in items] == [t.UserMessage, t.FunctionCall, t.FunctionCallOutput, t.Item]
    assert items[0].agent == "planner"
