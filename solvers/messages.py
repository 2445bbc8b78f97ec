"""How this package talks to its user: notices on standard error, and refusals that name their place."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from metalchat_ref.cli import printable
from metalchat_ref.errors import InputError


def notice(text: str) -> None:
    """Say what was decided on the user's behalf. Python prints a warning even where logging was never set up."""
    logging.getLogger("solvers").warning(printable(text))


def listed(names: Iterable[object]) -> str:
    return ", ".join(repr(name) for name in names) or "none"


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put a place in front of any refusal from inside. Nested, the places read from the file down."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
