"""Three commands for `metalchat-ref chat --commands commands.py`. The model reads each signature and docstring."""

from typing import Literal

_METRES = {"km": 1000, "miles": 1609.344, "metres": 1, "feet": 0.3048}
_Unit = Literal["km", "miles", "metres", "feet"]


def multiply(a: float, b: float) -> str:
    """Multiply two numbers."""
    return f"{a * b:.15g}"


def convert_length(value: float, from_unit: _Unit, to_unit: _Unit) -> str:
    """Convert a length from one unit to another."""
    return f"{value * _METRES[from_unit] / _METRES[to_unit]:.6g} {to_unit}"


def count_letters(word: str) -> int:
    """Count the letters in a word."""
    return sum(character.isalpha() for character in word)
