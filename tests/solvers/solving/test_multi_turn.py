from hypothesis import given, settings
from hypothesis import strategies as st

from tests.solvers.support import StandIn, said, solve

GENERATE = {"type": "generate"}


def say(content):
    return {"type": "chat_message", "role": "user", "content": content}


def loop(*builders, **more):
    return {"type": "loop", "message_builders": list(builders), **more}


def until(builder, text, keep=True):
    return builder | {"terminate_if": {"includes": text, "keep_iteration": keep}}


def run(folder, *builders, **options):
    solver = {"type": "multi_turn_solver", "message_builders": list(builders)}
    return solve(folder, {"solver": solver}, [{"a": "q"}], **options).samples[0]


def texts(row):
    return [text for _, text in said(row)]


@settings(max_examples=25)
@given(stop=st.integers(0, 4), most=st.integers(0, 4), keep=st.booleans())
def test_a_loop_ends_at_its_condition_or_its_count(tmp_path_factory, stop, most, keep):
    body = say("{{ loop_index }}"), until(GENERATE, str(stop), keep)
    repeat = loop(*body, max_iterations=most, on_max_iterations="continue")
    row = run(tmp_path_factory.mktemp("run"), repeat, say("{{ messages | length }} before"))
    kept = min(most, stop + keep)
    assert texts(row) == [*(str(i) for i in range(kept) for _ in "qa"), f"{2 * kept} before"]
    assert len(row["solver_output"]["raw_outputs"]) == kept


def test_running_out_is_an_error_only_with_a_condition(tmp_path):
    assert not run(tmp_path / "a", loop(say("q"), GENERATE, max_iterations=2))["errors"]
    row = run(tmp_path / "b", loop(say("q"), until(GENERATE, "Q"), max_iterations=2))
    assert "ran its 2 iterations" in row["errors"][0]["message"]


def test_a_condition_ends_only_the_innermost_loop(tmp_path):
    outer = loop(
        loop(until(say("in"), "in")), say("out{{ loop_index }}"), max_iterations=2, on_max_iterations="continue"
    )
    assert texts(run(tmp_path, outer)) == ["in", "out0", "in", "out1"]


def test_outside_a_loop_it_ends_the_solver_and_a_helper_is_never_scored(tmp_path):
    helper = {"type": "generate_message", "model_key": "helper", "extra_input_messages": [say("done?")]}
    builders = say("q"), GENERATE, helper | {"output_role": "user"}, until(helper, "STOP", keep=False), say("never")
    second = StandIn(lambda prompt, _: "STOP" if len(prompt) == 4 else "more", name="second")
    row = run(tmp_path, *builders, model={"": StandIn(), "helper": second})
    assert said(row) == [("user", "q"), ("assistant", "q"), ("user", "more")]
    assert [message["content"] for message in second.prompts[0]] == ["q", "q", "done?"]
    assert row["scores"]["string_equals"]["is_correct"]
