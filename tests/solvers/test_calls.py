import asyncio
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref.errors import warn_once
from metalchat_ref.generation.messages import Verbatim
from metalchat_ref.generation.request import Completion
from solvers.calls import ModelClient, Predictor
from tests.scripted import CHATML, scripted_model
from tests.solvers.support import StandIn, noise, numbered, python_solver, said, solve

TWICE = python_solver("""async def run_solver(sample, model, trace):
    trace.append_user_message("the same")
    for _ in range(2):
        trace.add_model_response(await model.predict(trace.items[:1]))
    return trace""")


def seeds(folder, rows, **options):
    definition = {"solver": TWICE, "trials": {"num_trials": 2}}
    result = solve(folder, definition, rows, StandIn(noise), **options)
    return {(row["sample_id"], row["trial"], call): said(row)[call][1] for row in result.samples for call in (1, 2)}


@settings(max_examples=15)
@given(order=st.permutations(range(5)), limit=st.integers(1, 5))
def test_a_seed_belongs_to_its_call_whatever_the_order_and_limit(tmp_path_factory, order, limit):
    rows = [row | {"sample_id": row["q"]} for row in numbered(5)]
    whole = seeds(tmp_path_factory.mktemp("a"), rows)
    assert len(set(whole.values())) == 5 * 2 * 2
    assert seeds(tmp_path_factory.mktemp("b"), [rows[i] for i in order], limit=limit).items() <= whole.items()
    assert not set(seeds(tmp_path_factory.mktemp("c"), rows, seed=1).values()) & set(whole.values())


def test_every_item_is_sent_and_only_the_models_own_is_verbatim(tmp_path):
    source = """from latticeflow.core.dtypes import *
def run_solver(sample, model, trace):
    trace.extend([Message(role="developer", content="d"), FunctionCall(call_id="1", name="f", arguments="{}")])
    trace.extend([FunctionCallOutput(call_id="1", output="rain")])
    trace.extend([AssistantMessage(content="echoed"), UserMessage(content="echoed")])
    trace.add_model_response(model.predict(trace.items))
    model.predict(trace.items, sample=sample)
    return trace"""
    solve(tmp_path, {"solver": python_solver(source)}, numbered(1), model := StandIn())
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    assert model.prompts[1] == [
        {"role": "developer", "content": "d"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "rain"},
        *({"role": role, "content": "echoed"} for role in ("assistant", "user", "assistant")),
    ]
    assert [isinstance(each["content"], Verbatim) for each in model.prompts[1]] == [False] * 5 + [True]


@pytest.mark.parametrize(
    ("item", "named"),
    [({"type": "reasoning"}, "reasoning"), ({"role": "user", "content": [{"type": "input_image"}]}, "input_image")],
)
def test_what_cannot_be_shown_is_refused_by_name(tmp_path, item, named):
    result = solve(tmp_path, {"solver": python_solver(f"def run_solver(model): model.predict([{item}])")})
    assert f"{named!r} cannot be shown" in result.samples[0]["errors"][0]["message"]


def test_racing_calls_give_the_same_results_whichever_comes_first(tmp_path):
    source = """import asyncio
async def run_solver(sample, model, trace):
    async def ask(text, delay):
        await asyncio.sleep(delay)
        return await model.predict(text)
    for reply in await asyncio.gather(ask("fruit", %s), ask("city", %s)):
        trace.add_model_response(reply)
    return trace"""
    first, second = (
        solve(tmp_path / str(delays), {"solver": python_solver(source % delays)}, model=StandIn(noise)).lines
        for delays in [(0, 0.02), (0.02, 0)]
    )
    assert first == second


def test_a_thought_is_stored_and_never_scored_and_the_date_is_fixed(tmp_path):
    template = "{{ strftime_now('%Y-%m-%d') }}" + CHATML
    model = scripted_model(lambda prompt: f"<think>\nHm.</think>\n\n{prompt[:10]}", template=template)
    result = solve(tmp_path, rows=[{"q": "Today?", "a": "2024-07-26"}], model=model)
    assert (result.metrics[0]["value"], result.summary["date"]) == (1, "2024-07-26")
    assert result.samples[0]["thoughts"] == [{"thought": "Hm.", "answer": "2024-07-26"}]
    assert "Hm." not in str(result.samples[0]["solver_output"]) and "Hm." in (result.out / "report.html").read_text()


def test_the_other_sampling_options_are_passed_on_and_recorded(tmp_path):
    options = {"thinking": False, "stop": ["."], "top_k": 3, "min_p": 0.1, "repetition_penalty": 1.1}
    result = solve(tmp_path, model=(model := StandIn()), **options | {"stop": (".",)})
    assert (
        options.items() <= model.seen[0][1].items()
        and options.items() <= result.summary["tasks"]["task"]["sampling"].items()
    )


def test_greedy_repeats_are_pointed_out(tmp_path, caplog):
    warn_once.cache_clear()
    solve(tmp_path / "warm", {"solver": TWICE}, temperature=1)
    solve(tmp_path / "once")
    assert not caplog.messages
    solve(tmp_path / "greedy", {"solver": TWICE}, numbered(1))
    assert ["--temperature" in message for message in caplog.messages] == [True]


@given(st.permutations(range(3)))
def test_which_reply_ends_first_does_not_decide_whose_next_call_gets_which_seed(order):
    firsts = [Future() for _ in order]

    def model(prompt, options):
        if prompt[0]["content"] != "the same":
            return firsts[int(prompt[0]["content"])]
        reply = Future()
        reply.set_result(Completion(str(len(client.calls)), [], "eos", 1))
        return reply

    async def chain(number):
        await Predictor(client).predict(str(number))
        return (await Predictor(client).predict("the same")).text

    async def engine():
        for number in order:
            firsts[number].set_result(Completion("", [], "eos", 1))
            for _ in range(10):
                await asyncio.sleep(0)

    async def race():
        return await asyncio.gather(*map(chain, range(3)), engine())

    client = ModelClient({"": model}, {"seed": 0, "temperature": 1}, ())
    assert asyncio.run(race()) == ["3", "4", "5", None]


def test_threads_that_race_with_one_prompt_and_other_options_keep_their_own_seeds():
    def seeds_by_temperature(temperatures):
        client = ModelClient({"": lambda prompt, options: options["seed"]}, {"seed": 0}, ())
        with ThreadPoolExecutor(1) as pool:
            return {t: pool.submit(client.submit, "", "Hi", temperature=t, stop=["."]).result() for t in temperatures}

    assert seeds_by_temperature([0.5, 1.0]) == seeds_by_temperature([1.0, 0.5])
