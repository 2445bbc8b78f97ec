"""Packing: lay a weight matrix out, once, in the order in which `matmul` will read it. `embed` reads it back.

A checkpoint stores w[output, input]. The kernels want a *panel* of LANES outputs side by side for each input,
panels[output // LANES, input, output % LANES], so that a matmul is one pass through memory from start to end.
"""

from dataclasses import dataclass

import numpy as np
from numba import prange

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import quantise
from metalchat_ref.kernels.arrays import aligned
from metalchat_ref.kernels.simd.jit import Kernel
from metalchat_ref.kernels.simd.numbers import BF16, CARRIERS, F16, FLOAT32, carried
from metalchat_ref.kernels.simd.target import BF16_DOT, LANES, UNSIGNED_BYTES

DTYPES = {"bf16": BF16, "f16": F16, "f32": FLOAT32}
ZEROS = {"q8": 128 if UNSIGNED_BYTES else 0, "q4": 8}  # what is added to an integer weight to store it


def definition(w: np.ndarray, precision: str) -> np.ndarray:
    """w (out, in) -> float32 (out, in): the weights as this precision holds them."""
    if precision in DTYPES:
        return w.astype(DTYPES[precision], copy=False).astype(FLOAT32, copy=False)
    return np.ascontiguousarray(quantise.restore(*quantise.definition(w, precision))[:, : w.shape[1]])


def embed_definition(table: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """A packed (V, D) table, ids (T,) -> float32 (T, D)."""
    return table[ids]


@dataclass(frozen=True, slots=True)
class Packed:
    shape: tuple[int, ...]  # (out, in), before any filling
    precision: str
    panels: np.ndarray  # (out / LANES, words, LANES); a word holds 1, 2 (bf16), 4 (q8) or 8 (q4) weights
    scales: tuple[np.ndarray, ...] = ()  # the panels of `quantise`'s group scales and row scales

    @property
    def nbytes(self) -> int:
        return self.panels.nbytes + sum(scale.nbytes for scale in self.scales)


@Kernel
def _transpose(rows: np.ndarray, panels: np.ndarray) -> None:
    for p in prange(len(panels)):
        source = rows[p * LANES : (p + 1) * LANES]
        for start in range(0, rows.shape[1], 16):  # a cache line of each row at a time
            for lane in range(len(source)):
                for k in range(start, min(start + 16, rows.shape[1])):
                    panels[p, k, lane] = source[lane, k]


def _panels(rows: np.ndarray) -> np.ndarray:
    """(out, words) -> (out / LANES, words, LANES), filled up with zeros."""
    panels = aligned((-(-len(rows) // LANES), rows.shape[1], LANES), rows.dtype)
    bare = f"u{rows.itemsize}"  # one compiled kernel for each size of word
    _transpose(rows.nbytes, rows.view(bare), panels.view(bare))
    return panels


def tuned(w: np.ndarray, precision: str = "f32") -> Packed:
    if w.ndim != 2 or not w.size or w.dtype not in DTYPES.values():
        raise InputError(f"pack takes a matrix of bfloat16, float16 or float32, not {w.dtype} of shape {w.shape}")
    w = w.astype(DTYPES.get(precision, w.dtype), copy=False)
    w = np.require(w, w.dtype if w.dtype in CARRIERS else FLOAT32, ["C", "ALIGNED"])
    if precision == "bf16" and BF16_DOT:
        even = np.pad(w, ((0, 0), (0, 1))) if w.shape[1] % 2 else w
        return Packed(w.shape, precision, _panels(even.view(np.uint32)))
    if precision in DTYPES:
        return Packed(w.shape, precision, _panels(carried(w)))
    integers, group_scales, row_scales = quantise.tuned(w, precision)
    octets = integers.view(np.uint8)
    octets += ZEROS[precision]
    words = octets.view(np.int32)
    if precision == "q4":  # two words share one: the first in the low four bits of each byte
        words = words[:, 0::2] | words[:, 1::2] << 4
    return Packed(w.shape, precision, _panels(words), (_panels(group_scales), _panels(row_scales[:, None])))


def embed_tuned(table: Packed, ids: np.ndarray) -> np.ndarray:
    """Undo `tuned` for a few rows, so that a table that is also the output head exists once."""
    if len(ids) and not 0 <= ids.min() <= ids.max() < table.shape[0]:
        raise InputError(f"embed: ids must be from 0 to {table.shape[0] - 1}")
    words, *scales = (np.ascontiguousarray(a[ids // LANES, :, ids % LANES]) for a in (table.panels, *table.scales))
    if table.precision == "q4":
        words = np.stack([words, words >> 4], axis=-1).reshape(len(ids), -1) & 0x0F0F0F0F
    if scales:
        integers = (words.view(np.uint8) - np.uint8(ZEROS[table.precision])).view(np.int8)
        rows = quantise.restore(integers, scales[0], scales[1][:, 0])
    else:
        rows = words if words.dtype == FLOAT32 else words.view(DTYPES[table.precision])
    return rows[:, : table.shape[1]].astype(FLOAT32)
