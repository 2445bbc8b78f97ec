import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers import dtypes as t
from tests.solvers.support import StandIn, chat, solve

OUT = {
    "choices": [{"message": {"role": "assistant", "content": "A", "refusal": None}}],
    "usage": {"num_prompt_tokens": 1, "num_completion_tokens": 1},
}
HEAD = {"type": "message", "id": "", "status": "completed"}
ITEMS = [
    HEAD | {"role": "user", "content": [{"type": "input_text", "text": "x"}]},
    HEAD
    | {"role": "assistant", "content": [{"type": "output_text", "text": "A", "annotations": [], "logprobs": None}]},
]
UNSET = dict.fromkeys(["metadata", "events", "span_id", "span_name", "span_type"])
PUBLISHED = {
    "open_responses": {"trace": {"FORMAT": "open_responses", "items": ITEMS, **UNSET}, "raw_outputs": [OUT]},
    "latticeflow": {"messages": [{"role": "user", "content": "x"}, OUT["choices"][0]["message"]], "output": OUT},
}


@pytest.mark.parametrize("form", PUBLISHED)
def test_outputs_are_stored_in_the_published_shapes(tmp_path, form):
    result = solve(tmp_path, {"solver": chat(message_format=form)}, model=StandIn(lambda *_: "A"))
    output = result.samples[0]["solver_output"]
    assert len(output.pop("direct_ios")) == 1
    assert output == PUBLISHED[form]


@given(question=st.text(), reply=st.text())
def test_both_formats_read_alike(question, reply):
    items = [t.AssistantMessage(content=reply)]
    new = t.SolverTrace()
    assert new.output is None
    new.append_user_message(question)
    new.add_model_response(t.ModelResponse(raw_output=t.OpenResponsesModelOutput(items=items), items=items))
    for output in (new, t.SingleSolverOutput(messages=new.messages, output=new.output)):
        assert output.messages[0]["content"] == output.trace.get_last_user_text() == question
        assert output.output["choices"][0].message["content"] == output.trace.get_last_assistant_text() == reply


def test_a_score_reads_as_an_object_or_a_dict():
    score = t.SampleScore(values={"ok": True})
    assert score.values["ok"] is score["ok"] is score["values"]["ok"] is score.get("ok") is ("ok" in score)
