"""A grammar over bytes, and the automaton that follows it. `schema.py` writes one; `constraint.py` holds a model to it.

The automaton's state is what is left to match: a *stack* of rules. A choice makes several, and all are kept:

    Sequence(b"[", Choice(b"no", b"nil"), b"]")      after "[n":      {(b"o", b"]"), (b"il", b"]")}

A byte keeps the stacks that start with it. Nesting makes the states endless, so each is numbered when it is first met,
and its row of the table is filled when it is first left.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np

from metalchat_ref.errors import InputError

MAX_STACKS = 200_000  # in one state


class Sequence:
    def __init__(self, *parts: "Rule") -> None:
        self.parts = parts


class Choice:
    def __init__(self, *options: "Rule") -> None:
        self.options = options


class Repeat(NamedTuple):
    rule: "Rule"
    least: int = 0
    most: float = inf


class Lazy:
    """A rule that is made when it is reached, so that it can hold itself."""

    def __init__(self, make: Callable[[], "Rule"]) -> None:
        self.make = cache(make)


class Cut:
    """Commits: once a stack has come this far, the others are dropped. So free text can end where a tag begins."""


Rule = bytes | frozenset[int] | Sequence | Choice | Repeat | Lazy | Cut  # these bytes; one byte of this set; ...
Stack = tuple[Rule, ...]

CUT = Cut()
ANY_TEXT = Repeat(frozenset(range(256)))


def optional(*parts: Rule) -> Rule:
    return Choice(Sequence(*parts), b"")


def expand(stacks: Iterable[Stack]) -> frozenset[Stack]:
    """Open up the top of each stack, until it is bytes to match or the stack is empty."""
    todo = list(stacks)
    seen: set[Stack] = set()
    ready: set[Stack] = set()
    committed: list[Stack] = []
    while todo:
        stack = todo.pop()
        if stack in seen:
            continue
        seen.add(stack)
        if len(seen) > MAX_STACKS:
            raise InputError(f"the constraint leaves more than {MAX_STACKS:,} alternatives open at once")
        top, rest = stack[:1], stack[1:]
        match top:
            case [b""]:
                todo.append(rest)
            case [Sequence(parts=parts)]:
                todo.append(parts + rest)
            case [Choice(options=options)]:
                todo += [(option, *rest) for option in options]
            case [Lazy(make=make)]:
                todo.append((make(), *rest))
            case [Repeat(rule, least, most)]:
                if least == 0:
                    todo.append(rest)
                if most > 0:
                    todo.append((rule, Repeat(rule, max(least - 1, 0), most - 1), *rest))
            case [frozenset(allowed)] if not allowed:
                pass
            case [Cut()]:
                committed.append(rest)
            case [] | [bytes() | frozenset()]:
                ready.add(stack)
            case _:
                raise InputError(f"{top[0]!r:.80} is not a rule: a grammar's text is bytes")
    return expand(committed) if committed else frozenset(ready)


DEAD, START = 0, 1  # the state that no text leads out of, and the first one
UNKNOWN = -1


class Automaton:
    def __init__(self, rule: Rule) -> None:
        self.states = [frozenset[Stack](), expand([(rule,)])]
        self.numbers = {stacks: number for number, stacks in enumerate(self.states)}
        self.table = np.full((64, 256), UNKNOWN, np.int32)  # (state, byte) -> state

    def accepts(self, state: int) -> bool:
        """May the text end here?"""
        return () in self.states[state]

    def row(self, state: int) -> np.ndarray:
        """The state that each of the 256 bytes leads to."""
        if self.table[state, 0] == UNKNOWN:
            self._fill(state)
        return self.table[state]

    def read(self, state: int, text: bytes) -> int:
        for byte in text:
            state = int(self.row(state)[byte])
        return state

    def step(self, states: np.ndarray, bytes: np.ndarray) -> np.ndarray:
        """One byte each, for many states at once: (n,), (n,) -> (n,)."""
        places = 256 * states + bytes
        following = self.table.take(places)
        if following.min() == UNKNOWN:
            for state in np.flatnonzero(np.bincount(states[following == UNKNOWN])).tolist():
                self._fill(state)
            following = self.table.take(places)
        return following

    def without_far_bounds(self, state: int, reach: int) -> int:
        """A state that reads any `reach` bytes as this one does. It stays the same while a bound is far off."""

        def unbounded(rule: Rule) -> Rule:
            return rule._replace(most=inf) if isinstance(rule, Repeat) and rule.most >= reach else rule

        return self._number(tuple(tuple(map(unbounded, stack)) for stack in self.states[state]))

    def _fill(self, state: int) -> None:
        remaining: dict[int, list[Stack]] = defaultdict(list)
        for stack in self.states[state]:
            match stack[:1]:
                case [bytes(text)]:
                    remaining[text[0]].append((text[1:], *stack[1:]))
                case [frozenset(allowed)]:
                    for byte in allowed:
                        remaining[byte].append(stack[1:])
        number_of = cache(self._number)  # most bytes of a string lead to the same state
        row = [number_of(tuple(remaining[byte])) if byte in remaining else DEAD for byte in range(256)]
        self.table[state] = row

    def _number(self, stacks: tuple[Stack, ...]) -> int:
        expanded = expand(stacks)
        if expanded not in self.numbers:
            self.numbers[expanded] = len(self.states)
            self.states.append(expanded)
            if len(self.states) > len(self.table):
                self.table = np.concatenate([self.table, np.full_like(self.table, UNKNOWN)])
        return self.numbers[expanded]
