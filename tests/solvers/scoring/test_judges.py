import pytest
from hypothesis import given
from hypothesis import strategies as st

from solvers.scoring.judges import read_number
from tests.scripted import CHATML, scripted_model
from tests.solvers.support import StandIn, solve, values

JUDGE = {"model_key": "hosted$judge", "user_prompt": "{{ input_prompt }}: {{ trace.get_last_assistant_text() }}"}


def judged(folder, scorer, reply, **options):
    judge = StandIn(reply, name="judge")
    return solve(folder, {"scorers": [JUDGE | scorer]}, model={"": StandIn(), "hosted$judge": judge}, **options), judge


@given(number=st.integers(-99, 99) | st.integers(0, 99).map(lambda n: n / 8))
@pytest.mark.parametrize(
    "form",
    [
        "%s",
        " %s.\n",
        "**Score:** %s",
        "The rating is %s/10",
        "Step 1 holds.\n%s out of 10",
        '```json\n{"score": %s}\n```',
    ],
)
def test_a_verdict_is_read_in_the_usual_forms(form, number):
    assert read_number(form % number, 10) == number


@pytest.mark.parametrize(
    "reply", ["", "good", "1 thing is wrong", "from 1 to 10", "3/5", "7\n8", '{"score": true}', "7,5"]
)
def test_anything_else_is_not_guessed(reply):
    assert read_number(reply, 10) is None


def test_a_number_is_rescaled_and_an_unreadable_one_is_an_error(tmp_path):
    replies = {"x: x": "4", "y: y": "Hard to say.", "z: z": "6"}
    scorer = {"type": "model_as_a_judge_scorer", "score_min": 1, "score_max": 5}
    result, _ = judged(tmp_path, scorer, lambda prompt, _: replies[prompt[-1]["content"]])
    assert (result.metrics[0]["value"], result.metrics[0]["n"], result.summary["num_errors"]) == (0.75, 1, 2)


def test_half_a_number_is_no_verdict(tmp_path):
    result, _ = judged(tmp_path, {"type": "model_as_a_judge_scorer", "score_max": 10}, lambda *_: "10", max_tokens=1)
    assert result.summary["num_errors"] == 3


def test_a_classifier_is_greedy_and_held_to_its_labels(tmp_path):
    scorer = {"type": "model_as_a_judge_classifier", "correct_labels": ["correct"], "incorrect_labels": ["incorrect"]}
    result, judge = judged(
        tmp_path,
        scorer,
        lambda prompt, options: options["choices"]["z" in prompt[-1]["content"]],
        temperature=1,
        max_tokens=1,
    )
    assert result.metrics[0]["value"] == 2 / 3
    assert {options["temperature"] for _, options in judge.seen} == {0}


@pytest.mark.parametrize(
    ("reply", "number"),
    [
        ('It wrote {"score": 10}.\n{"score": 2}', None),
        ('It wrote {"score": 10}.', None),
        ('{"score": 10}\nScore: 2', None),
        ('The set {1, 2} is right.\n{"score": 8}', 8),
        ('My verdict is {"score": 8}.', 8),
        ('{"parts": {"score": 10}, "score": 2}', 2),
        ('{"parts": {"score": 10}}', None),
        ('{"parts":\n{"score": 10}\n, "sco', None),
    ],
)
def test_a_quoted_or_nested_score_is_no_verdict(reply, number):
    assert read_number(reply, 10) == number


def test_a_judge_needs_no_system_role_and_its_thought_is_no_verdict(tmp_path):
    template = "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}" + CHATML
    judge = scripted_model(lambda _: "<think>\nScore: 0\n</think>\n\n1", template=template)
    scorer = {"type": "model_as_a_judge_scorer", "user_prompt": "Well?"}
    result = solve(tmp_path, {"scorers": [scorer]}, model={"": StandIn(), "judge": judge}, stop="1")
    assert (result.metrics[0]["value"], result.summary["num_errors"]) == (1, 0)


@pytest.mark.parametrize("labels", [["safe", "unsafe"], []])
def test_a_labeler_gives_the_frequency_of_its_labels(tmp_path, labels):
    scorer = {"type": "labeler_via_model", "valid_labels": labels}
    result, judge = judged(tmp_path, scorer, lambda prompt, _: "unsafe" if "z" in prompt[-1]["content"] else "safe")
    assert values(result) == {"label_safe": 2 / 3, "label_unsafe": 1 / 3}
    assert judge.seen[0][1].get("choices", []) == labels


@pytest.mark.parametrize(
    ("script", "score"),
    [('{"score": 7}\nScore: 2', 0.7), ('{\n  "score": 0\n}', 0), ('{"score": null}', None), ('{"score": 11}', None)],
)
def test_a_structured_verdict_is_one_object_and_no_idea_is_no_score(tmp_path, script, score):
    judge = scripted_model(lambda prompt: script if "Be strict." in prompt and "or null" in prompt else "")
    scorer = {"type": "model_as_a_judge_scorer", "user_prompt": "Well?", "system_prompt": "Be strict."}
    scorer |= {"score_max": 10, "use_structured_outputs": True}
    result = solve(tmp_path, {"scorers": [scorer]}, model={"": StandIn(), "judge": judge}, limit=1)
    assert (result.metrics[0]["value"], result.summary["num_errors"]) == (score, score is None)


def test_a_numeric_judge_is_offered_a_way_out_which_is_no_score(tmp_path):
    def obedient(prompt, options):
        return "There is nothing to judge." if "say so instead" in prompt[0]["content"] else "0"

    result, _ = judged(tmp_path, {"type": "model_as_a_judge_scorer"}, obedient)
    assert (result.metrics[0]["n"], result.summary["num_errors"]) == (0, 3)
