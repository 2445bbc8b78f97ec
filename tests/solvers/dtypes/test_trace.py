from hypothesis import given
from hypothesis import strategies as st

from solvers import dtypes as t

messages = st.fixed_dictionaries({"role": st.sampled_from(["system", "user", "assistant"]), "content": st.text("ab")})


@given(st.lists(messages))
def test_the_preamble_and_the_turns_make_up_the_trace(items):
    trace = t.Trace.from_items(items)
    assert (
        trace.preamble + [x for turn in trace.turns for x in (turn.user_message, *turn.assistant_items)] == trace.items
    )
    assert len(trace.turns) == len(trace.user_messages) == sum(item["role"] == "user" for item in items)
    assert t.Trace.model_validate(trace.model_dump(mode="json")) == trace


def test_views_of_a_conversation_with_function_calls():
    call, unanswered = (t.FunctionCall(call_id=id, name="add", arguments='{"a": 1}') for id in "12")
    output = t.FunctionCallOutput(call_id="1", output=[{"type": "input_text", "text": "2"}])
    opening = [t.SystemMessage(content="s"), t.AssistantMessage(content="hello"), t.UserMessage(content="u")]
    trace = t.Trace(items=[*opening, call, output, unanswered, t.AssistantMessage(content="a")])
    assert (trace.get_first_system_prompt(), trace.get_last_user_text(), trace.get_last_assistant_text()) == (
        "s",
        "u",
        "a",
    )
    assert [message.text for message in trace.assistant_messages] == ["a"]
    assert trace.get_function_call_pairs() == trace.turns[0].function_call_pairs == [(call, output), (unanswered, None)]
    assert trace.get_function_calls_by_name("add") == [call, unanswered]
    assert (trace.get_function_call_arguments(call), trace.get_function_output_text(output)) == ({"a": 1}, "2")
    assert trace.spans() == [] and t.Trace().get_last_assistant_text() is None
