from hypothesis import given
from hypothesis import strategies as st

from solvers.dtypes import SolverTrace
from solvers.scoring.base import answer, variables


@given(question=st.text(), reply=st.text())
def test_a_reply_that_a_snippet_wrote_itself_is_the_answer(question, reply):
    output = SolverTrace()
    output.extend([{"role": "user", "content": question}, {"role": "assistant", "content": reply}])
    known = variables({}, output)
    assert answer(output) == known["messages"][-1].content == reply
    assert known["input_prompt"] == known["model_input"].messages[-1].content == question
