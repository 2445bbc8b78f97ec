"""Kernels are a value: a set of functions that is handed to the model, which calls nothing else for its arithmetic.

`NUMPY` defines every op, and `NUMBA` computes the same, tuned. Arrays between ops are float32. The letters in shapes:

    T new tokens    S cached and new tokens    D width    F MLP width    V vocabulary
    H query heads   G key/value heads          Dh head size
"""

import dataclasses
import hashlib
import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import activation, attention, matmul, pack, paging, rms_norm, rope, softmax
from metalchat_ref.kernels.pack import UNKNOWN, MatrixInfo
from metalchat_ref.kernels.paging import AttentionMetadata
from metalchat_ref.kernels.simd.target import TARGET

OPS = ("embed", "matmul", "rms_norm", "rope", "store", "softmax", "attention", "activation")


Array = np.ndarray
PackedWeights = Any  # whatever a set's `pack` returns, which may be a user's own


class Pack(Protocol):
    def __call__(self, w: Array, precision: str, info: MatrixInfo = UNKNOWN) -> PackedWeights: ...


@dataclasses.dataclass(frozen=True)
class Kernels:
    name: str
    pack: Pack  # gives what `matmul` takes
    pack_table: Pack  # the same for `embed`; if it is `pack`, tied weights exist once
    embed: Callable[[PackedWeights, Array], Array]  # (table, ids)
    matmul: Callable[[Array, PackedWeights], Array]  # (x, w)
    rms_norm: Callable[[Array, Array, float], Array]  # (x, weight, eps)
    rope: Callable[[Array, Array, Array], Array]  # (x, cos, sin)
    store: Callable[[Array, Array, Array, Array, AttentionMetadata], None]  # (k, v, keys, values, layout)
    softmax: Callable[[Array], Array]  # (x)
    # (q, keys, values, layout, scale, window)
    attention: Callable[[Array, Array, Array, AttentionMetadata, float, int | None], Array]
    activation: Callable[[Array, str], Array]  # (x, curve)
    replaced: Mapping[str, Callable] = dataclasses.field(default_factory=dict)

    def replace(self, **ops: Callable) -> "Kernels":
        """This set with some ops swapped for your own: `NUMBA.replace(softmax=my_softmax)`."""
        for op, function in ops.items():
            if op not in OPS:
                raise InputError(f"there is no op called {op!r}; the ops are {', '.join(OPS)}")
            if not callable(function):
                raise InputError(f"the kernel for {op} must be a function, not {type(function).__name__}")
        replaced = {**self.replaced, **ops}
        if "softmax" in replaced and "attention" in replaced:
            raise InputError("only the built-in attention calls softmax, so replace one of the two, not both")
        changes: dict[str, Any] = dict(ops)
        if "softmax" in ops:  # the tuned attention has its softmax built in; the definition calls the one it is given
            changes["attention"] = partial(attention.definition, softmax=ops["softmax"])
        if "matmul" in ops:
            changes["pack"] = _packer(ops["matmul"])
        if "embed" in ops:
            changes["pack_table"] = _packer(ops["embed"])
        return dataclasses.replace(self, replaced=replaced, **changes)

    def describe(self) -> dict[str, Any]:
        """What is in use, as JSON, for reports."""
        replaced = {op: _identify(function) for op, function in self.replaced.items()}
        return {"set": self.name, "target": TARGET if self.name == "numba" else None, "replaced": replaced}


NUMPY = Kernels(
    name="numpy",
    pack=pack.definition,
    pack_table=pack.definition,
    embed=pack.embed_definition,
    matmul=matmul.definition,
    rms_norm=rms_norm.definition,
    rope=rope.definition,
    store=paging.definition,
    softmax=softmax.definition,
    attention=attention.definition,
    activation=activation.definition,
)

NUMBA = Kernels(
    name="numba",
    pack=pack.tuned,
    pack_table=pack.tuned,
    embed=pack.embed_tuned,
    matmul=matmul.tuned,
    rms_norm=rms_norm.tuned,
    rope=rope.tuned,
    store=paging.tuned,
    softmax=softmax.tuned,
    attention=attention.tuned,
    activation=activation.tuned,
)


def _packer(function: Callable) -> Pack:
    """A custom op gets float32 weights, after its own `pack` if it has one. That may ask for the matrix's `name`."""
    if function in (matmul.tuned, pack.embed_tuned):
        return pack.tuned
    if not hasattr(function, "pack"):
        return pack.definition

    def custom(w: Array, precision: str, info: MatrixInfo = UNKNOWN) -> PackedWeights:
        w = pack.definition(w, precision, info)
        return function.pack(w, name=info.name) if _takes_name(function.pack) else function.pack(w)

    return custom


def _takes_name(function: Callable) -> bool:
    try:
        return "name" in inspect.signature(function).parameters
    except ValueError:  # a function written in C may have no signature
        return False


def _identify(function: Callable) -> str:
    """A kernel's name, and a digest of the file that defines it or else of its code."""
    function = inspect.unwrap(getattr(function, "func", function))  # through `partial` and `njit`
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    source = b""
    if code:
        file = Path(code.co_filename)
        source = file.read_bytes() if file.is_file() else code.co_code
    return f"{getattr(function, '__name__', type(function).__name__)} {hashlib.sha256(source).hexdigest()[:12]}"


def parameters(op: str) -> list[str]:
    """The names of the arguments that the model passes to an op, by position."""
    return list(inspect.signature(getattr(NUMBA, op)).parameters)


def check_signature(op: str, function: Callable) -> None:
    wanted = parameters(op)
    try:
        inspect.signature(function).bind(*wanted)
    except TypeError as error:
        raise InputError(f"the kernel must be callable as {op}({', '.join(wanted)}): {error}") from None
    except ValueError:  # a function written in C has no signature to check
        pass
