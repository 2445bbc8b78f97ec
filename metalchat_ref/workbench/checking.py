"""Is a kernel right? Run it beside its definition, the reference, which is computed in float64 on the same inputs.

Errors are measured against the size of the answer. With a fixed tolerance, a softmax of zeros would pass on any long
row. A *lossy* matmul has a weight format of its own, and an `unpack` that says which weights it really holds. It has
two errors, which are measured apart: its arithmetic on those weights, and theirs from the ones it was given. Read
`drift.py` next.
"""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numba
import numpy as np

from metalchat_ref.kernels import NUMPY, Kernels
from metalchat_ref.kernels import threads as kernel_threads
from metalchat_ref.kernels.sets import parameters
from metalchat_ref.workbench.inputs import Inputs
from metalchat_ref.workbench.specs import SPECS, Sizes

SHOWN = 16  # arrays of up to this many entries are printed with a failure
LONG = 64  # weights: a format may round a few to zero, but not a whole row or column of this many
LIBRARIES = {"metalchat_ref", "numba", "numpy", "llvmlite", "contextlib"}  # an error is shown at a line outside these


class Wrong(Exception):
    """A kernel has left its definition; the message says how."""


def check(
    kernels: Kernels, op: str, precision: str = "f32", threads: int | None = None, cases: Sequence[Sizes] = ()
) -> float:
    """Return the worst error, or raise `Wrong` for the first case that fails. The default cases are the spec's."""
    threads = kernel_threads.resolve(threads)
    errors = []
    for seed, sizes in enumerate(cases or SPECS[op].combinations()):
        args = getattr(Inputs(precision, seed), op)(**sizes)
        try:
            with kernel_threads.limit(threads):
                errors.append(compare(kernels, op, args, precision))
                if op == "matmul" and is_lossy(kernels):
                    weight_error(kernels, args[1], precision)
        except Wrong as wrong:
            case = ", ".join(f"{name}={value}" for name, value in sizes.items())
            raise Wrong(f"{op} fails, first on {case}:\n{wrong}") from wrong.__cause__
    return max(errors)


def compare(
    kernels: Kernels, op: str, args: Sequence[object], precision: str = "f32", stored: str | None = None
) -> float:
    """The error of one call; `Wrong` if it is too large. Weights are packed as `stored`, by default as `precision`."""
    spec = SPECS[op]
    stored = stored or precision
    before = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    exact = [arg if i in spec.writes else _float64(arg) for i, arg in enumerate(packed(NUMPY, op, before, stored))]
    with _user_code():
        ready = packed(kernels, op, args, stored)
    if op == "matmul" and is_lossy(kernels):
        exact[1] = _unpacked(kernels, ready[1], np.asarray(args[1]).shape)
    want = _call(NUMPY, op, exact)
    with _user_code():
        first = _call(kernels, op, ready)
        second = _call(kernels, op, ready)  # shows up a kernel that reuses a buffer, or spoils its packed weights
    _check_unchanged(op, before, args)
    _check_new_arrays(first, second, want.shape)

    scale = np.maximum(np.abs(want).max(axis=-1, keepdims=True), spec.usual_size(*exact))
    tolerance = allowed_error(kernels, op, precision)
    for got in (first, second):
        errors = np.abs(got - want) / np.maximum(scale, 1e-30)
        if not errors.max() <= tolerance:  # written so, NaN fails too
            text = _explain(errors, tolerance, want, got, dict(zip(parameters(op), exact, strict=True)))
            raise Wrong(text + _hint(kernels, op))
    return float(errors.max())


def allowed_error(kernels: Kernels, op: str, precision: str) -> float:
    if op == "matmul" and is_lossy(kernels) and precision != "f32":
        precision = "q8"  # it may round its inputs to 8 bits, as ours do
    return SPECS[op].rounded.get(precision, SPECS[op].tolerance)


def is_lossy(kernels: Kernels) -> bool:
    return hasattr(kernels.matmul, "unpack")


def weight_error(kernels: Kernels, w: np.ndarray, precision: str) -> float:
    """How far the weights that a lossy matmul holds are from random ones `w`, as a share of their size.

    A kernel can agree with its `unpack` while `pack` has lost a part of the matrix. That is `Wrong`.
    """
    with _user_code():
        ready = kernels.pack(w.copy(), precision)
    errors = _unpacked(kernels, ready, w.shape) - w
    for axis, line in (1, "row"), (0, "column"):
        shares = np.linalg.norm(errors, axis=axis) / np.linalg.norm(w, axis=axis)
        if w.shape[axis] >= LONG and shares.max() > 0.999:  # zeros give 1, give or take rounding
            raise Wrong(
                f"pack or unpack loses weights: {line} {shares.argmax()} of unpack(pack(w)) has an error of "
                f"{shares.max():.0%}, which is no better than zeros"
            )
    return float(np.linalg.norm(errors) / np.linalg.norm(w))


def packed(kernels: Kernels, op: str, args: Sequence[object], precision: str) -> list[object]:
    """`args`, with any weights as these kernels take them."""
    pack = kernels.pack_table if op == "embed" else kernels.pack
    return [pack(np.asarray(arg), precision) if i == SPECS[op].weights else arg for i, arg in enumerate(args)]


def _float64(arg: object) -> object:
    return arg.astype(np.float64) if isinstance(arg, np.ndarray) and arg.dtype.kind != "i" else arg


def _call(kernels: Kernels, op: str, args: Sequence[object]) -> np.ndarray:
    """What the op returns or, for one that writes instead, all that it could have written, end to end."""
    result = getattr(kernels, op)(*args)
    written = [np.asarray(args[i], np.float32).ravel() for i in SPECS[op].writes]
    return np.concatenate(written) if written else result


def _unpacked(kernels: Kernels, ready: object, shape: tuple[int, ...]) -> np.ndarray:
    with _user_code():
        w = np.array(kernels.matmul.unpack(ready), np.float64)  # type: ignore[attr-defined]
    if w.shape != shape:
        raise Wrong(f"unpack returned the shape {w.shape}, and pack was given {shape}")
    if not np.isfinite(w).all():
        raise Wrong("unpack returned weights that are not finite")
    return w


@contextmanager
def _user_code() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        places = list(traceback.walk_tb(error.__traceback__))
        own = [place for place in places if place[0].f_globals.get("__name__", "").split(".")[0] not in LIBRARIES]
        frame, line = (own or places)[-1]
        text = f"it raised {type(error).__name__} in {frame.f_code.co_filename}, line {line}: {error}"
        if isinstance(error, NotImplementedError | numba.TypingError) and "float16" in str(error):
            text += "\nnumba has no 16-bit floats: pass `as_bits(array)`, and read it with `upcast` (docs/kernels.md)."
        raise Wrong(text) from error


def _check_unchanged(op: str, before: Sequence[object], after: Sequence[object]) -> None:
    for i, (name, old, new) in enumerate(zip(parameters(op), before, after, strict=True)):
        if i not in SPECS[op].writes and isinstance(old, np.ndarray) and old.tobytes() != np.asarray(new).tobytes():
            raise Wrong(f"it changed its argument {name}")


def _check_new_arrays(first: object, second: object, shape: tuple[int, ...]) -> None:
    for got in (first, second):
        if not isinstance(got, np.ndarray):
            raise Wrong(f"it returned {type(got).__name__}, not float32 {shape}")
        if got.dtype != np.float32 or got.shape != shape:
            raise Wrong(f"it returned {got.dtype} {got.shape}, not float32 {shape}")
    if np.may_share_memory(first, second):
        raise Wrong("it returned the same memory from two calls, not a new array")


def _explain(errors: np.ndarray, tolerance: float, want: np.ndarray, got: np.ndarray, args: dict[str, object]) -> str:
    worst = np.unravel_index(errors.argmax(), errors.shape)  # NaN counts as the largest
    text = f"entry {list(map(int, worst))} is {got[worst]:.7g}, not {want[worst]:.7g}: "
    text += f"an error of {errors[worst]:.1e}, where {tolerance:g} is allowed"
    for name, array in {**args, "definition": want, "kernel": got}.items():
        if isinstance(array, np.ndarray) and array.size <= SHOWN:
            text += f"\n{name} = {array}"
    return text


def _hint(kernels: Kernels, op: str) -> str:
    if op != "matmul" or not hasattr(kernels.matmul, "pack"):
        return ""
    if is_lossy(kernels):
        return "\nThe definition ran on the weights that unpack returned, so matmul and unpack disagree."
    return "\nIf pack rounds the weights on purpose, give the matmul an unpack: see docs/kernels.md."
