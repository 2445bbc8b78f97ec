"""The smallest parts of JSON as rules: whitespace, numbers and strings. `schema.py` puts them together."""

import json
import re
from collections.abc import Collection
from functools import partial
from itertools import product
from math import inf

from metalchat_ref.files import JSON
from metalchat_ref.generation.grammar import Choice, Lazy, Repeat, Rule, Sequence, optional

Spelling = list[frozenset[int]]  # a set of bytes for each place


def span(first: int, last: int) -> frozenset[int]:
    return frozenset(range(first, last + 1))


# Whitespace is bounded, or a model that likes it would never get to the end.
GAP = Choice(b"", b" ", Sequence(b"\n", Repeat(frozenset(b" \t"), 0, 20)))
COMMA = Sequence(b",", GAP)
COLON = Choice(b":", b": ")

DIGIT = frozenset(b"0123456789")
NONZERO = frozenset(b"123456789")
INTEGER = Sequence(optional(b"-"), Choice(b"0", Sequence(NONZERO, Repeat(DIGIT))))
EXPONENT = Sequence(frozenset(b"eE"), optional(frozenset(b"+-")), Repeat(DIGIT, 1, 3))
NUMBER = Sequence(INTEGER, optional(b".", Repeat(DIGIT, 1)), optional(EXPONENT))

TAIL = span(0x80, 0xBF)  # the later bytes of a character in UTF-8
HEX = frozenset(b"0123456789abcdefABCDEF")
D = frozenset(b"dD")
BACKSLASH = frozenset(b"\\")
U = [BACKSLASH, frozenset(b"u")]
# Every way to write one character of a string: as it is, in one to four bytes, or as an escape.
SPELLINGS: list[Spelling] = [
    [span(0x20, 0x7F) - frozenset(b'"\\')],
    [span(0xC2, 0xDF), TAIL],
    [span(0xE0, 0xE0), span(0xA0, 0xBF), TAIL],
    [span(0xE1, 0xEF) - {0xED}, TAIL, TAIL],
    [span(0xED, 0xED), span(0x80, 0x9F), TAIL],
    [span(0xF0, 0xF0), span(0x90, 0xBF), TAIL, TAIL],
    [span(0xF1, 0xF3), TAIL, TAIL, TAIL],
    [span(0xF4, 0xF4), span(0x80, 0x8F), TAIL, TAIL],
    [BACKSLASH, frozenset(b'"\\/bfnrt')],
    [*U, HEX - D, HEX, HEX, HEX],
    [*U, D, frozenset(b"01234567"), HEX, HEX],
    [*U, D, frozenset(b"89abAB"), HEX, HEX, *U, D, frozenset(b"cdefCDEF"), HEX, HEX],  # a surrogate pair
]
CHARACTER = Choice(*(Sequence(*spelling) for spelling in SPELLINGS))


def string(least: int = 0, most: float = inf) -> Rule:
    return Sequence(b'"', Repeat(CHARACTER, least, most), b'"')


# Models write line breaks, C:\Users, print("hi") and 007 as they are, and to mask that would change the value.
# So loose strings and numbers admit them, and `escape` mends the text afterwards.
STARTS_NO_ESCAPE = Choice(span(0x20, 0x7E) - frozenset(b'"\\/bfnrtu'), Sequence(b"u", span(ord("g"), ord("z"))))
LOOSE_CHARACTER = Choice(CHARACTER, frozenset(b"\t\n"), Sequence(BACKSLASH, STARTS_NO_ESCAPE))
WORD = DIGIT | span(ord("a"), ord("z")) | span(ord("A"), ord("Z"))  # none of these can follow a string's last quote
INNER_QUOTES = Choice(Sequence(b'"', WORD, Repeat(LOOSE_CHARACTER), b'"'), Sequence(b'" ', WORD))  # a pair, or 5" wide
LOOSE_STRING = Sequence(b'"', Repeat(Choice(LOOSE_CHARACTER, INNER_QUOTES)), b'"')
LOOSE_NUMBER = Sequence(optional(b"-"), Repeat(DIGIT, 1), optional(b".", Repeat(DIGIT, 1)), optional(EXPONENT))
# A loose string again, as a regular expression. It may lack its end.
CHARACTER_PATTERN = r'(?:[^"\\]|\\.)'
STRING_PATTERN = rf'"(?P<inside>(?:{CHARACTER_PATTERN}|"\w{CHARACTER_PATTERN}*+"?|" \w)*+)(?P<end>"?+)'


def escape(text: str) -> str:
    """JSON, from text whose strings and numbers are loose."""
    leading_zeros = r"(?<=[\s:\[-])0+(?=\d)"  # but not those of 1,000
    valid_or_not = r'(\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})|[\\\t\n"]'

    def mend(part: re.Match) -> str:
        if part["inside"] is None:
            return ""
        inside = re.sub(valid_or_not, lambda found: found[1] or json.dumps(found[0])[1:-1], part["inside"])
        return f'"{inside}{part["end"]}'

    return re.sub(f"{STRING_PATTERN}|{leading_zeros}", mend, text)


def constant(value: JSON) -> Rule:
    """One value, with or without escapes and spaces."""
    styles = product([False, True], [(", ", ": "), (",", ":")])
    texts = [json.dumps(value, ensure_ascii=escaped, separators=separators) for escaped, separators in styles]
    return Choice(*dict.fromkeys(text.encode(errors="backslashreplace") for text in texts))


def integer(least: float = -inf, most: float = inf) -> Rule:
    """The whole numbers in a range."""
    if (least, most) == (-inf, inf):
        return INTEGER
    positive = _naturals(max(least, 0), most)
    negative = [Sequence(b"-", rule) for rule in _naturals(max(-most, 1), -least)]
    return Choice(*positive, *negative)


def _naturals(least: float, most: float) -> list[Rule]:
    """A rule for each number of digits."""
    if least > most:
        return []
    digits = len(str(int(least)))
    largest = min(most, 10**digits - 1)
    rule = _between(b"%d" % least, b"%d" % largest)
    if most == inf:
        return [rule, Sequence(NONZERO, Repeat(DIGIT, digits))]
    return [rule, *_naturals(largest + 1, most)]


def _between(low: bytes, high: bytes) -> Rule:
    """Of two numbers that are equally long: those that start as the low one does, those that lie between, the rest."""
    rest = len(low) - 1
    if not low.strip(b"0") and not high.strip(b"9"):
        return Repeat(DIGIT, len(low), len(low))
    if low[0] == high[0]:
        return Sequence(low[:1], _between(low[1:], high[1:]))
    return Choice(
        Sequence(low[:1], _between(low[1:], b"9" * rest)),
        Sequence(span(low[0] + 1, high[0] - 1), Repeat(DIGIT, rest, rest)),
        Sequence(high[:1], _between(b"0" * rest, high[1:])),
    )


def string_except(names: Collection[str]) -> Rule:
    """Any string but these, however it is escaped. An extra key that repeated a name would replace its value."""
    return Sequence(b'"', _rest_except(names))


def _rest_except(names: Collection[str]) -> Rule:
    """It ends here, or leaves all the names with its next character, or follows some of them one character further."""
    options: list[Rule] = [] if "" in names else [b'"']
    taken = {name[0]: _ways_to_write(name[0]) for name in names if name}
    all_taken = [way for ways in taken.values() for way in ways]
    other = Choice(*(_without(spelling, all_taken) for spelling in SPELLINGS))
    options.append(Sequence(other, Repeat(CHARACTER), b'"'))
    for character, ways in taken.items():
        rests = [name[1:] for name in names if name.startswith(character)]
        options.append(Sequence(Choice(*ways), Lazy(partial(_rest_except, rests))))
    return Choice(*options)


def _ways_to_write(character: str) -> set[bytes]:
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [[f"\\u{''.join(digits)}" for digits in product(*({d, d.upper()} for d in unit))] for unit in units]
    ways = {json.dumps(character, ensure_ascii=False)[1:-1], *map("".join, product(*escapes))}
    if character == "/":
        ways.add("\\/")
    return {way.encode(errors="backslashreplace") for way in ways}


def _without(spelling: Spelling, taken: list[bytes]) -> Rule:
    """What `spelling` allows, less the texts that are `taken`."""
    first, *rest = spelling
    shared = first & {text[0] for text in taken if text}
    options: list[Rule] = [Sequence(first - shared, *rest)]
    for start in (bytes([byte]) for byte in shared if rest):
        options.append(Sequence(start, _without(rest, [text[1:] for text in taken if text.startswith(start)])))
    return Choice(*options)
