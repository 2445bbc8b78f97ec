import operator
from itertools import takewhile

from hypothesis import given
from hypothesis import strategies as st

from interpreter import CompositeTokenScanner, LimitTokenScanner, MatchTokenScanner

token_lists = st.lists(st.integers(0, 5), max_size=12)


def accepted(scanner, tokens):
    scanner.reset()
    return list(takewhile(scanner.scan, tokens))


@given(token_lists, st.integers(1, 12))
def test_a_limit_rejects_its_nth_token_after_each_reset(tokens, limit):
    scanner = CompositeTokenScanner(operator.and_, [LimitTokenScanner(limit)])
    assert accepted(scanner, tokens) == accepted(scanner, tokens) == tokens[: limit - 1]


@given(token_lists, st.integers(1, 12))
def test_and_stops_with_the_first_scanner_that_does(tokens, limit):
    both = CompositeTokenScanner(operator.and_, [MatchTokenScanner([0]), LimitTokenScanner(limit)])
    assert accepted(both, tokens) == tokens[: min([*tokens, 0].index(0), limit - 1)]


def test_every_scanner_sees_every_token():
    either = CompositeTokenScanner(operator.or_, [MatchTokenScanner([0]), LimitTokenScanner(3)])
    assert accepted(either, [0, 1, 1, 0, 1]) == [0, 1, 1]


def test_an_empty_composite_stops_at_once():
    assert accepted(CompositeTokenScanner(operator.and_, []), [1]) == []
