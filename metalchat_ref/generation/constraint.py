"""Constrained decoding: at each step, keep only the tokens whose bytes the automaton (`grammar.py`) can read.

    so far  {"age": 4        allowed  2  }  ,"  00        masked  a  "}  <|im_end|>

A token may end anywhere, even inside a character, so the model stays free to cut its text into tokens as it likes.
Text that the grammar forces is not written for it either. It is offered as a draft, which one forward pass checks.
"""

from functools import lru_cache

import numpy as np

from metalchat_ref.errors import InputError
from metalchat_ref.generation.grammar import ANY_TEXT, CUT, DEAD, START, Automaton, Choice, Repeat, Rule, Sequence
from metalchat_ref.generation.likelihood import encode_after
from metalchat_ref.generation.samplers import keep
from metalchat_ref.generation.thinking import CLOSE, OPEN
from metalchat_ref.model.basic import Candidates
from metalchat_ref.tokenizer import Tokenizer

MAX_STATES = 20_000  # of an automaton that is kept for later requests; a state takes a few kilobytes
MAX_FORCED = 64  # bytes in a draft
BLANKS = Repeat(frozenset(b" \n"), 0, 4)


@lru_cache(32)  # the same rule, so that its masks are found again
def one_of(choices: tuple[str, ...], strips_space: bool) -> Rule:
    """Llama 2 may start a text with a space of its own, which its decoder takes off again."""
    texts = [choice.encode() for choice in choices]
    if strips_space:
        texts = [b" " + text for text in texts] + [text for text in texts if not text.startswith(b" ")]
    return Choice(*texts)


@lru_cache(32)
def after_thought(rule: Rule, is_open: bool) -> Rule:
    """A thinking model thinks freely first, and only its answer must follow the rule."""
    thought = Sequence(ANY_TEXT, CLOSE.encode(), CUT, BLANKS, rule)
    return thought if is_open else Choice(rule, Sequence(BLANKS, OPEN.encode(), CUT, thought))


class Trie:
    """Texts that start alike share their first nodes, so an automaton reads each start once. Node 0 is the root."""

    def __init__(self, texts: list[bytes]) -> None:
        data = np.frombuffer(b"".join(texts), np.uint8)
        lengths = np.array([len(text) for text in texts])
        starts = np.cumsum(lengths) - lengths
        self.ends = np.zeros(len(texts), np.intp)  # the node at which each text ends
        self.levels: list[tuple[np.ndarray, np.ndarray]] = []  # for each depth, its nodes' parents and bytes
        self.size = 1
        for depth in range(lengths.max()):
            longer = np.flatnonzero(lengths > depth)
            edges, which = np.unique(256 * self.ends[longer] + data[starts[longer] + depth], return_inverse=True)
            self.levels.append(np.divmod(edges, 256))
            self.ends[longer] = self.size + which
            self.size += len(edges)

    def read(self, automaton: Automaton, state: int) -> np.ndarray:
        """The state that each text leads to from this one. All are read side by side, a level at a time."""
        states = np.full(self.size, DEAD, np.int32)
        states[0] = state
        first = 1
        for parents, bytes in self.levels:
            reached = automaton.step(states[parents], bytes)
            if not reached.any():
                break
            states[first : first + len(reached)] = reached
            first += len(reached)
        return states[self.ends]


class Vocabulary:
    """A model's tokens as bytes, and the grammars that it has been held to lately."""

    def __init__(self, tokenizer: Tokenizer, size: int) -> None:
        self.tokenizer = tokenizer
        self.texts = [tokenizer.token_bytes(id) if id in tokenizer.id_to_token else b"" for id in range(size)]
        self.trie = Trie(self.texts)
        self.first_bytes = np.array([text[0] if text else 0 for text in self.texts])
        special = set(map(tokenizer.token_id, tokenizer.special))
        self.is_text = np.array([bool(text) and id not in special for id, text in enumerate(self.texts)])
        self._masks: dict[Rule, TokenMasks] = {}

    def masks(self, rule: Rule) -> "TokenMasks":
        masks = self._masks.get(rule)
        if masks is None or len(masks.automaton.states) > MAX_STATES:
            if len(self._masks) >= 8:
                self._masks.clear()
            masks = self._masks[rule] = TokenMasks(Automaton(rule), self)
        return masks


class TokenMasks:
    """For each state of an automaton, the tokens that may come next. Most states recur, so the masks are kept."""

    def __init__(self, automaton: Automaton, vocabulary: Vocabulary) -> None:
        self.automaton = automaton
        self.vocabulary = vocabulary
        self.allowed = lru_cache(256)(self._allowed)

    def _allowed(self, state: int) -> np.ndarray:
        """bool (V,)."""
        vocabulary = self.vocabulary
        alike = self.automaton.without_far_bounds(state, reach=len(vocabulary.trie.levels))  # the longest token
        if alike != state:
            return self.allowed(alike)
        allowed = vocabulary.is_text & (vocabulary.trie.read(self.automaton, state) != DEAD)
        if self.automaton.accepts(state):
            # A token that is no start of more may end the text: "." after "1", of the choices "1" and "10".
            allowed |= ~vocabulary.is_text | (self.automaton.row(state)[vocabulary.first_bytes] == DEAD)
        return allowed


class Constraint:
    """One reply's place in a grammar. It is the first stage of that reply's sampler."""

    def __init__(self, rule: Rule, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.masks = vocabulary.masks(rule)
        self.automaton = self.masks.automaton
        self.state = START
        self.overruled: dict[int, int] = {}  # a position -> the model's best token there, which was not allowed

    def __call__(self, candidates: Candidates) -> Candidates:
        allowed = self.masks.allowed(self.state)
        if not allowed.any():
            raise InputError("no token of this model continues the reply as its constraint requires")
        best = int(candidates.logits.argmax())
        if not allowed[best]:
            self.overruled[len(candidates.history)] = best
        return keep(candidates, np.flatnonzero(allowed))

    def accept(self, token: int) -> bool:
        """Move on by a token. False if the text is complete, and this token is no part of it."""
        if not self.masks.allowed(self.state)[token]:
            raise InputError(f"the sampler chose the token {token}, which was not among its candidates")
        self.state = self.automaton.read(self.state, self.vocabulary.texts[token])
        return self.state != DEAD

    @property
    def is_finished(self) -> bool:
        """The text is complete, and nothing may follow."""
        return self.automaton.accepts(self.state) and len(self.automaton.states[self.state]) == 1

    def forced_tokens(self) -> list[int]:
        """The bytes that must come next, as the tokenizer would cut them."""
        forced = b""
        state = self.state
        while len(forced) < MAX_FORCED and not self.automaton.accepts(state):
            (possible,) = np.nonzero(self.automaton.row(state))
            if len(possible) != 1:
                break
            forced += bytes(possible.tolist())
            state = self.automaton.read(state, forced[-1:])
        return encode_after(self.vocabulary.tokenizer, "", forced.decode(errors="ignore")) if forced else []
