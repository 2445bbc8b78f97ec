import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref import InputError
from solvers import run_task
from solvers.reading.rows import read_rows
from tests.solvers.support import StandIn, chat, python_scorer, write

QUESTIONS = ["What is 2+2?", "What is P(A|B)?", "Be brief; who are you?", "Well, then"]


@given(questions=st.lists(st.sampled_from(QUESTIONS), min_size=1), title=st.sampled_from(["", "sep=,\n", "Quiz\n\n"]))
def test_one_column_is_read_whole_whatever_its_cells_hold(tmp_path, questions, title):
    for name in "t.csv", "t.tsv":
        rows = read_rows(write(tmp_path / name, title + "\n".join(["Question", *questions])), ["question"])
        assert [row["Question"] for row in rows] == questions


@pytest.mark.parametrize("title", ["Export,2024-01-01", "Export,2024,by,me", "Q"])
def test_a_title_of_any_width_is_skipped(tmp_path, title):
    assert read_rows(write(tmp_path / "t.csv", f"{title}\nq,answer\nx,y"), ["q"]) == [{"q": "x", "answer": "y"}]


@pytest.mark.parametrize(
    "definition",
    [
        {"solver": chat("{{ sample.my_text }}")},
        {"solver": chat("{{ sample['My text'] }}")},
        {"scorers": [python_scorer('def compute_scores(sample): return {"n": len(sample["My text"])}')]},
    ],
)
def test_the_task_says_which_columns_to_expect(tmp_path, definition):
    task, rows = write(tmp_path / "t.yaml", {"definition": definition}), write(tmp_path / "t.csv", "My text\na;b\nc;d")
    result = run_task(task, StandIn(), rows, out=tmp_path / "out")
    assert [row["sample"] for row in result.samples] == [{"My text": "a;b"}, {"My text": "c;d"}]


@pytest.mark.parametrize("content", ["{{ sample.values() | first }}", "{{ sample.get('question') or sample.word }}"])
def test_a_cell_that_looks_like_a_column_stays_data(tmp_path, content):
    task = write(tmp_path / "t.yaml", {"definition": {"solver": chat(content)}})
    rows = write(tmp_path / "t.csv", "word,kind\nvalues,question\nrun,verb")
    run_task(task, model := StandIn(), rows, out=tmp_path / "out")
    assert sorted(prompt[0]["content"] for prompt in model.prompts) == ["run", "values"]


def test_sentences_are_rows_even_if_the_task_names_no_column(tmp_path):
    questions = ["Why?", "Be brief; who are you?", "Think; what is love?"]
    rows = read_rows(write(tmp_path / "t.csv", "\n".join(["q", *questions])))
    assert rows == [{"q": question} for question in questions]


@pytest.mark.parametrize(
    "cells", [["red, green", "blue, pink"], ["a|b", "c|d"], ["a;b", "c;d"], ["cat", "text", "dog"]]
)
def test_one_column_loses_no_row(tmp_path, cells):
    task = write(tmp_path / "t.yaml", {"definition": {"solver": chat('{{ sample.get("text") }}')}})
    result = run_task(task, StandIn(), write(tmp_path / "t.csv", "\n".join(["text", *cells])), out=tmp_path / "out")
    assert [row["sample"]["text"] for row in result.samples] == cells


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", 'text\ta\n"Hi\t1\nthere\t2\nit is 5"\t3', "a.tsv:2: a quote"),
        ("a.csv", 'text,a\n"Hi,1\nthere,2\nit is 5",3', "a.csv:2: a quote"),
        ("b.tsv", 'text\ta\n"Hi\t1\nthere\t2\n', "b.tsv:2: a quote"),
        ("c.csv", "text,answer,note\nHello, world,yes,\nBye,no,", "c.csv:2: 4 cells"),
        ("d.csv", "text,n\na,1\nb,2\nTotal,3", "d.csv:4: .*totals"),
        ("e.csv", "word\nred, green\nblue, pink", "'word' from line 1, or as .*'red', 'green' from line 2"),
    ],
)
def test_what_is_ambiguous_is_refused_at_its_line(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read_rows(write(tmp_path / name, text), ["text"])


@pytest.mark.parametrize("units", [",m,kg", "-,[m],-", "Unit,m/s²,%", "(text),(metres),(1000 kg)", ",,°C", ",in cm,"])
def test_a_row_of_units_is_not_taken_for_a_sample(tmp_path, units):
    with pytest.raises(InputError, match="t.csv:2: .*units"):
        read_rows(write(tmp_path / "t.csv", f'name,height,mass\n{units}\nAda,1.7,"1,060"\nBo,,-7e1'))


@pytest.mark.parametrize("first", ["Cy,m,kg", "Is it so?,yes,no", ",N/A,nan", ",1.8,", ",tall,80", ",unknown,"])
def test_a_first_row_that_is_only_odd_is_a_sample(tmp_path, first):
    assert len(read_rows(write(tmp_path / "t.csv", f"name,height,mass\n{first}\nAda,1.7,60\nBo,1.8,70"))) == 3
