"""The one exception that means "fix your input", as opposed to "we have a bug", and checks that raise it."""

import math
from numbers import Real
from typing import Any


class InputError(ValueError):
    """A file, option or prompt was refused. The message names the place and the cause; commands print it and exit 2."""


def is_number(value: Any) -> bool:
    """Python's or NumPy's, and not True or False."""
    return isinstance(value, Real) and not isinstance(value, bool)


def whole(name: str, value: Any, least: float = -math.inf, most: float = math.inf) -> int:
    """A user's argument as an int, if it is a whole number in this range. 2e9 is one."""
    if not is_number(value) or abs(value) == math.inf or value % 1:
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if not least <= (number := int(value)) <= most:
        raise InputError(f"{name} must be at {f'least {least}' if number < least else f'most {most}'}, not {number}")
    return number
