"""Kernels from the command line: `--kernels numba --kernel softmax=mine.py:softmax`."""

import inspect
import re
from collections.abc import Callable, Iterable
from functools import cache

from metalchat_ref.errors import InputError
from metalchat_ref.kernels.sets import NUMBA, NUMPY, Kernels
from metalchat_ref.usercode import run_file


def choose(name: str, replacements: Iterable[str] = ()) -> Kernels:
    """The set called `name`, with each "OP=FILE.py:NAME" swapped in."""
    kernels, run_once = {"numba": NUMBA, "numpy": NUMPY}[name], cache(run_file)
    for replacement in replacements:
        parts = re.fullmatch(r"(\w+)=(.+):(\w+)", replacement)
        if not parts:
            raise InputError(f"--kernel takes OP=FILE.py:NAME, not {replacement!r}")
        op, file, function = parts.groups()
        if op in kernels.replaced:
            raise InputError(f"--kernel replaces {op} twice")
        if function not in run_once(file):
            raise InputError(f"{file} defines nothing called {function!r}")
        kernels = kernels.replace(**{op: run_once(file)[function]})
        _check_signature(op, getattr(kernels, op))
    return kernels


def parameters(op: str) -> list[str]:
    """The names of the arguments that the model passes to an op, by position."""
    return list(inspect.signature(getattr(NUMBA, op)).parameters)


def _check_signature(op: str, function: Callable) -> None:
    wanted = parameters(op)
    try:
        inspect.signature(function).bind(*wanted)
    except TypeError as error:
        raise InputError(f"the kernel must be callable as {op}({', '.join(wanted)}): {error}") from None
    except ValueError:  # a function written in C has no signature to check
        pass
