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
WHITESPACE = "".join(regex.findall(r"\s", "".join(map(chr, range(0x3001)))))  # Unicode's: str.isspace has four more
GPT2_PATTERN = r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
# Splitting off each digit and then using GPT2_PATTERN, in one pass instead of two.
SMOLLM2_PATTERN = r"'(?:[stmd]|re|ve|ll)| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+"
# What one piece is, for each way of splitting at a match. The rest is all up to the next match.
BEHAVIOURS = {
    "Isolated": "{match}|(?s:.){rest}",
    "MergedWithPrevious": "{rest}{match}|(?s:.){rest}",
    "MergedWithNext": "(?:{match}|(?s:.)){rest}",
}
MAX_PATTERN = 10_000  # characters, with counted repeats written out
MAX_SECONDS = 5  # for a pattern to split a text, and as much again for each million characters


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
                    if span := text[done:start].rstrip(WHITESPACE) if token.lstrip else text[done:start]:
                        yield span
                    yield token.id
                    done = start + length
                    while token.rstrip and done < len(text) and text[done] in WHITESPACE:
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


def pre_tokenizer(steps: list[Step]) -> list[Splitter]:
    if any(step["type"] == "ByteLevel" for step in steps[:-1]):
        raise InputError("ByteLevel is supported only as the last step")
    match steps:
        case [{"type": "Digits", "individual_digits": True}, {"add_prefix_space": False, "use_regex": True}]:
            return [find_all(SMOLLM2_PATTERN)]
    return [splitter for step in steps for splitter in splitters(step)]


def splitters(step: Step) -> Iterator[Splitter]:
    match step:
        case {"type": "Split", "pattern": {"Regex": str(pattern)}, "behavior": "Isolated", "invert": False}:
            yield split_at(pattern, "Isolated")
        case {"type": "Split", "pattern": {"String": str(string)}, "behavior": str(how), "invert": False} if string:
            yield split_at(escaped(string), how)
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
                yield split_at(escaped(space), "MergedWithNext")
        case _:
            raise unsupported(step)


def unsupported(step: Any) -> InputError:
    return InputError(f"{step['type']} is not supported, as given here: {str(step)[:200]}")


def find_all(pattern: str) -> Splitter:
    """Split into the matches of a pattern, which must leave no gaps."""
    findall = regex.compile(pattern).findall

    def find(text: str) -> list[str]:
        try:  # holding the interpreter's lock is faster than giving it up at every word
            return findall(text, concurrent=False, timeout=MAX_SECONDS * (1 + len(text) / 1e6))
        except TimeoutError:
            raise InputError(f"the tokenizer's Split pattern takes too long on this text: {pattern[:200]}") from None

    return lambda pieces, first: find(pieces[0]) if len(pieces) == 1 else list(chain.from_iterable(map(find, pieces)))


def split_at(pattern: str, behaviour: str) -> Splitter:
    if behaviour not in BEHAVIOURS:
        raise InputError(f"the Split behavior {behaviour} is not supported")
    if len(pattern) * math.prod(int(n) or 1 for n in re.findall(r"\{(\d+)", pattern)) > MAX_PATTERN:
        raise InputError(f"the Split pattern is longer than {MAX_PATTERN:,} characters, with its repeats written out")
    if regex.compile(pattern).groups:
        raise InputError("a Split pattern with a capturing group is not supported: write (?:...)")
    return find_all(BEHAVIOURS[behaviour].format(match=f"(?:{pattern})", rest=f"(?:(?!{pattern})(?s:.))*+"))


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
    """Llama 2 and Gemma merge a whole text as one word, which no cache could help. Yet no merge joins "e" to a space
    after it, nor to a comma. Cutting at such places gives the same ids, from words that repeat."""
    joined_to: dict[str, set[str]] = {cut: {cut} for cut in SPACE + "\n.,(_"}
    for left, right in ranks:
        if right[0] in joined_to:
            joined_to[right[0]].add(left[-1])
    run = f"[^{escaped(joined_to)}]*+"
    crossed = "|".join(f"{escaped(cut)}(?<=[{escaped(lefts)}].)" for cut, lefts in joined_to.items())
    return find_all(f"(?s).{run}(?:(?:{crossed}){run})*+")


def escaped(characters: Iterable[str]) -> str:
    return regex.escape("".join(characters))
