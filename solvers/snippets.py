"""The Python snippets of a task file. They are code, and run with the user's rights.

A snippet gets an `__import__` of its own that answers for `latticeflow`, so nothing else in the process sees one.
"""

import asyncio
import builtins
import inspect
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from itertools import count
from types import SimpleNamespace
from typing import Any

from metalchat_ref.errors import InputError
from metalchat_ref.usercode import run_source
from solvers import dtypes
from solvers.calls import in_event_loop
from solvers.section import Code

LATTICEFLOW = SimpleNamespace(core=SimpleNamespace(dtypes=dtypes), assessment=SimpleNamespace(dtypes=dtypes))
MODULE_PREFIX = "solvers_snippet_"
_numbers = count()


def _import(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
    top, *steps = name.split(".")
    if top != "latticeflow":
        return builtins.__import__(name, globals, locals, fromlist, level)
    try:
        module = reduce(getattr, steps, LATTICEFLOW)
    except AttributeError:
        raise ImportError(f"{name} is not supported; only latticeflow.core.dtypes is") from None
    return module if fromlist else LATTICEFLOW


def user_traceback(error: BaseException) -> str:
    """The traceback from the snippet's first frame on: our own frames above it would only distract."""
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_globals.get("__name__", "").startswith(MODULE_PREFIX):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)) if frames else ""


class Snippet(Code):
    """The source under a key `NAME_snippet`, which defines the function NAME."""

    def compile(self) -> None:
        source, name = self.source, self.key.removesuffix("_snippet")
        # Blank lines, the only thing that may precede a __future__ import, give it the file's own line numbers.
        text, module = "\n" * (source.line - 1) + source, f"{MODULE_PREFIX}{next(_numbers)}"
        defined = run_source(text, source.path, module, __builtins__={**vars(builtins), "__import__": _import})
        if not callable(defined.get(name)):
            raise InputError(f"{self.place}: the snippet must define a function {name}")
        self.function: Callable = defined[name]
        self.parameters = inspect.signature(self.function).parameters

    def __call__(self, **offered: Any) -> Any:
        """Call it with the arguments that it declares: by name or, where it has names of its own, in our order."""
        in_order = list(offered.values())
        arguments = {}
        for position, (name, parameter) in enumerate(self.parameters.items()):
            required = parameter.default is parameter.empty and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
            if name in offered:
                arguments[name] = offered[name]
            elif required and position < len(in_order):
                arguments[name] = in_order[position]
        result = self.function(**arguments)
        if not inspect.iscoroutine(result):
            return result
        if not in_event_loop():
            return asyncio.run(result)
        with ThreadPoolExecutor() as pool:  # a notebook's thread has its loop already
            return pool.submit(asyncio.run, result).result()
