"""Before merging, text is cut at added tokens, normalised, and split into words. No merge crosses a cut.

Each function here turns one step of a tokenizer.json into a function of text. Read `formats.py` next.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import regex

from metalchat_ref.errors import InputError
from metalchat_ref.tokenizer.bpe import Ranks

Step = dict[str, Any]
Splitter = Callable[[list[str], bool], list[str]]  # (pieces, whether they start the text) -> smaller pieces

SPACE = "▁"  # how SentencePiece vocabularies write a space
GPT2_PATTERN = r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# What one piece is, for each way of splitting at a match. A gap is a character at which no match starts.
BEHAVIOURS = {
    "Isolated": "{match}|{gap}++",
    "MergedWithPrevious": "{gap}*+(?:{match})|{gap}++",
    "MergedWithNext": "(?:{match}){gap}*+|{gap}++",
}
MAX_PATTERN = 10_000  # characters, with counted repeats written out


class AddedToken(NamedTuple):
    """A token that is found by its spelling, before any merging, such as "<|im_end|>"."""

    id: int
    special: bool
    normalized: bool  # looked for in the normalised text
    lstrip: bool  # swallows the whitespace before it
    rstrip: bool


class Finder:
    """Finds added tokens, leftmost and longest first. Gemma has 6,415: too many for one regular expression."""

    def __init__(self, tokens: dict[str, AddedToken]) -> None:
        self.tokens = tokens
        self.lengths = sorted({len(spelling) for spelling in tokens}, reverse=True)
        self.start = re.compile("|".join({re.escape(spelling[:2]) for spelling in tokens}))

    def split(self, text: str) -> Iterator[str | int]:
        """The text between the tokens, never empty, and their ids."""
        done = position = 0
        while self.tokens and (found := self.start.search(text, position)):
            start, position = found.start(), found.start() + 1
            for length in self.lengths:
                if token := self.tokens.get(text[start : start + length]):
                    if span := text[done:start].rstrip() if token.lstrip else text[done:start]:
                        yield span
                    yield token.id
                    done = start + length
                    while token.rstrip and text[done : done + 1].isspace():
                        done += 1
                    position = done
                    break
        if done < len(text):
            yield text[done:]


def normalizer(step: Step) -> Callable[[str], str]:
    match step:
        case {"type": "NFC"}:
            return partial(unicodedata.normalize, "NFC")
        case {"type": "Prepend", "prepend": str(prefix)} if len(prefix) == 1:
            return lambda text: prefix + text
        case {"type": "Replace", "pattern": {"String": str(old)}, "content": str(new)} if len(old) >= len(new) > 0:
            return lambda text: text.replace(old, new)
    raise unsupported(step)


def splitters(step: Step) -> Iterator[Splitter]:
    match step:
        case {"type": "Split", "pattern": {"Regex": str(pattern)}, "behavior": str(how), "invert": False}:
            yield split_at(pattern, how)
        case {"type": "Split", "pattern": {"String": str(string)}, "behavior": str(how), "invert": False}:
            yield split_at(regex.escape(string), how)
        case {"type": "Digits", "individual_digits": bool(individual)}:
            yield find_all(r"\P{N}+|\p{N}" if individual else r"\P{N}+|\p{N}+")
        case {"type": "ByteLevel", "add_prefix_space": bool(prefix)}:
            if prefix:
                yield mark_spaces(" ", "always")
            if step.get("use_regex", True):
                yield find_all(GPT2_PATTERN)
        case {"type": "Metaspace", "replacement": str(space)} if len(space) == 1:
            yield mark_spaces(
                space, step.get("prepend_scheme", "always" if step.get("add_prefix_space", True) else "never")
            )
            if step.get("split", True):
                yield split_at(regex.escape(space), "MergedWithNext")
        case _:
            raise unsupported(step)


def unsupported(step: Any) -> InputError:
    return InputError(f"{step['type']} is not supported, as given here: {str(step)[:200]}")


def find_all(pattern: str) -> Splitter:
    """Split into the matches of a pattern, which must leave no gaps."""
    find = regex.compile(pattern).findall
    return lambda pieces, first: find(pieces[0]) if len(pieces) == 1 else list(chain.from_iterable(map(find, pieces)))


def split_at(pattern: str, behaviour: str) -> Splitter:
    if behaviour not in BEHAVIOURS:
        raise InputError(f"the Split behavior {behaviour} is not supported")
    if len(pattern) * math.prod(int(n) or 1 for n in re.findall(r"\{(\d+)", pattern)) > MAX_PATTERN:
        raise InputError(f"the Split pattern is longer than {MAX_PATTERN:,} characters, with its repeats written out")
    if regex.compile(pattern).groups:
        raise InputError("a Split pattern with a capturing group is not supported: write (?:...)")
    return find_all(BEHAVIOURS[behaviour].format(match=pattern, gap=f"(?:(?!{pattern})(?s:.))"))


def mark_spaces(space: str, scheme: str) -> Splitter:
    """Write spaces as `space`, and put one before every piece ("always"), the text's "first", or none ("never")."""
    if scheme not in ("always", "first", "never"):
        raise InputError(f"the prepend_scheme {scheme} is not supported")

    def mark(piece: str, first: bool) -> str:
        piece = piece.replace(" ", space)
        prepend = scheme == "always" or (scheme == "first" and first)
        return space + piece if prepend and not piece.startswith(space) else piece

    return lambda pieces, first: [mark(piece, first and i == 0) for i, piece in enumerate(pieces)]


def split_where_no_merge_crosses(ranks: Ranks) -> Splitter:
    """Llama 2 and Gemma merge a whole text as one word, which no cache could help. Yet few merges reach across the
    start of a space, so we cut at every space that none could: the same ids, from words that repeat."""
    joining: Iterable[str] = {left[-1] for left, right in ranks if right[0] == SPACE} | {SPACE}
    return find_all(f"(?s).[^{SPACE}]*+(?:(?<=[{regex.escape(''.join(joining))}]){SPACE}[^{SPACE}]*+)*+")
