"""Which questions are asked, and the arithmetic on their replies."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.peers import replies, spec_bench
from bench.peers.replies import Pair
from bench.peers.results import Result
from bench.peers.spec_bench import KINDS, LOOP, Reply
from tests.support import shared

RESULT = Result("replies", "M", "q8", "peer", "s")


def reply(length, rate, reading=1.0):
    return Reply(list(range(length)), reading, length / rate, length)


@pytest.mark.parametrize("count", [1, 4, 1000])
def test_every_kind_is_asked_as_often_and_only_from_odd_lines(count):
    file = shared(spec_bench.FILE)
    odd = Counter(json.loads(line)["turns"][0] for line in file.read_bytes().splitlines()[1::2])
    questions = spec_bench.read(file, count)
    assert [question.kind for question in questions] == list(KINDS) * min(count, 40)
    assert Counter(question.text for question in questions) <= odd


@given(st.integers(1, 20), st.integers(0, 60))
def test_a_reply_loops_once_a_long_run_comes_again(period, length):
    tokens = [position % period for position in range(length)]
    assert Reply(tokens, 1, 1, length).loops == (length >= period + LOOP)


@given(st.lists(st.tuples(st.integers(1, 99), st.integers(1, 99)), min_size=1, max_size=6))
def test_a_shorter_reply_is_no_advantage(lengths):
    pairs = [Pair("qa", reply(ours, 40, reading=1), reply(theirs, 20, reading=2)) for ours, theirs in lengths]
    assert replies.writing(RESULT, pairs).ratio == pytest.approx(2) == replies.whole_wait(RESULT, pairs).ratio


def test_the_worst_kind_pools_its_questions_and_loops_are_left_out():
    looping = Reply([0] * 100, 1, 1, 100)
    pairs = [Pair(kind, reply(10, rate), reply(10, 10)) for kind, rate in [("qa", 5), ("qa", 50), ("rag", 8)]]
    worst = replies.worst_kind(RESULT, pairs)
    assert (worst.note, worst.ratio) == ("rag", pytest.approx(0.8))
    (kept,) = replies.without_loops(RESULT, [pairs[1], Pair("qa", looping, reply(100, 10))])
    assert (kept.note, kept.ratio) == ("1 of 2", pytest.approx(5))
