"""Packing: lay a weight matrix out, once, in the order in which `matmul` will read it. `embed` reads it back.

A checkpoint stores w[output, input]. The kernels want a *panel* of LANES outputs side by side for each input,
panels[output // LANES, input, output % LANES], so that a matmul is one pass through memory from start to end.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import quantise
from metalchat_ref.kernels.arrays import aligned, filled, mismatch
from metalchat_ref.kernels.formats import FLOAT_NAMES, FORMATS, Format
from metalchat_ref.kernels.simd.groups import GROUP
from metalchat_ref.kernels.simd.numbers import BF16, BIT_DTYPES, FLOAT32, as_bits
from metalchat_ref.kernels.simd.target import BF16_DOT, LANES
from metalchat_ref.kernels.simd.words import NIBBLES
from metalchat_ref.kernels.threads import Jobs, parallel


class MatrixInfo(NamedTuple):
    """What a model can tell `pack` about a matrix."""

    name: str = ""  # such as "model.layers.0.mlp.down_proj"
    # What calibration has found, for q4. Without scales there is no rotation, which alone gains nothing.
    column_scales: np.ndarray | None = None  # float32 (in,)
    steps: quantise.Steps | None = None


UNKNOWN = MatrixInfo()


def definition(w: np.ndarray, precision: str, info: MatrixInfo = UNKNOWN) -> np.ndarray:
    """w (out, in) -> float32 (out, in): the weights as this precision holds them."""
    if FORMATS[precision].quantised:
        scales = _column_scales(w, info)
        restored = quantise.restore(*quantise.definition(w, precision, scales, info.steps), 1 / scales)
        return np.ascontiguousarray(restored[:, : w.shape[1]])
    return w.astype(FORMATS[precision].dtype, copy=False).astype(FLOAT32, copy=False)


def _column_scales(w: np.ndarray, info: MatrixInfo) -> np.ndarray:
    """One for each column, and for the filling."""
    scales = info.column_scales
    if scales is None:
        return quantise.UNSCALED
    if scales.shape != w.shape[1:] or scales.dtype != FLOAT32:
        raise mismatch("pack", w=w, column_scales=scales)
    return np.pad(scales, (0, -len(scales) % GROUP), constant_values=1)


def embed_definition(table: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """A packed (V, D) table, ids (T,) -> float32 (T, D)."""
    return table[ids]


@dataclass(frozen=True, slots=True)
class Packed:
    shape: tuple[int, ...]  # (out, in), before any filling
    format: Format
    panels: np.ndarray  # (out / LANES, words, LANES); a word holds 1, 2 (bf16), 4 (q8) or 8 (q4) weights
    scales: tuple[np.ndarray, ...] = ()  # the panels of `quantise`'s group and row scales, and 1 / column scales

    @property
    def nbytes(self) -> int:
        return self.panels.nbytes + sum(scale.nbytes for scale in self.scales)


@parallel
def _transpose(jobs: Jobs, rows: np.ndarray, panels: np.ndarray) -> None:
    for p in jobs:
        source = rows[p * LANES : (p + 1) * LANES]
        for start in range(0, rows.shape[1], 16):  # a cache line of each row at a time
            for lane in range(len(source)):
                for k in range(start, min(start + 16, rows.shape[1])):
                    panels[p, k, lane] = source[lane, k]


def _panels(rows: np.ndarray) -> np.ndarray:
    """(out, words) -> (out / LANES, words, LANES), filled up with zeros."""
    panels = aligned((-(-len(rows) // LANES), rows.shape[1], LANES), rows.dtype)
    bare = f"u{rows.itemsize}"  # one compiled kernel for each size of word
    _transpose(len(panels), rows.view(bare), panels.view(bare))
    return panels


@parallel
def _merge(jobs: Jobs, words: np.ndarray, merged: np.ndarray) -> None:
    """Two words share one: the first in the low four bits of each byte. Flipping the top one of four bits adds 8."""
    for n in jobs:
        source, target = words[n], merged[n]
        for k in range(len(target)):
            target[k] = ((source[2 * k] & NIBBLES) | (source[2 * k + 1] & NIBBLES) << 4) ^ 0x88888888


def _words(integers: np.ndarray, format: Format) -> np.ndarray:
    """int8 (out, in) -> int32 (out, words), with the zero point added. This may change `integers`."""
    if format.bits == 4:
        merged = np.empty((len(integers), integers.shape[1] // 8), np.int32)
        _merge(len(merged), integers.view(np.int32), merged)
        return merged
    octets = integers.view(np.uint8)
    octets += format.zero_point
    return octets.view(np.int32)


def _integers(words: np.ndarray, format: Format) -> np.ndarray:
    """The inverse of `_words`."""
    if format.bits == 4:
        words = np.stack([words, words >> 4], axis=-1).reshape(len(words), -1) & NIBBLES
    return (words.view(np.uint8) - np.uint8(format.zero_point)).view(np.int8)


def tuned(w: np.ndarray, precision: str = "f32", info: MatrixInfo = UNKNOWN) -> Packed:
    if w.ndim != 2 or not w.size or w.dtype not in FLOAT_NAMES:
        raise InputError(f"pack takes a matrix of bfloat16, float16 or float32, not {w.dtype} of shape {w.shape}")
    format = FORMATS[precision]
    if format.quantised:
        column_scales = _column_scales(w, info)
        integers, group_scales, row_scales = quantise.tuned(_readable(w), precision, column_scales, info.steps)
        scales = _panels(group_scales), _panels(row_scales[:, None]), 1 / column_scales
        return Packed(w.shape, format, _panels(_words(integers, format)), scales)
    w = _readable(w.astype(format.dtype, copy=False))
    words = filled(w, 2).view(np.uint32) if w.dtype == BF16 and BF16_DOT else as_bits(w)
    return Packed(w.shape, format, _panels(words))


def find_steps(w: np.ndarray, precision: str, info: MatrixInfo) -> MatrixInfo:
    """`info`, with the result of the search, which takes most of the time of packing."""
    found = quantise.tuned(_readable(w), precision, _column_scales(w, info))
    return info._replace(steps=(found.group_scales, found.row_scales))


def _readable(w: np.ndarray) -> np.ndarray:
    """`w` as a kernel can read it: contiguous, aligned, and widened if this CPU cannot load its kind of float."""
    return np.require(w, w.dtype if w.dtype in BIT_DTYPES else FLOAT32, ["C", "ALIGNED"])


def embed_tuned(table: Packed, ids: np.ndarray) -> np.ndarray:
    """Undo `tuned` for a few rows, so that a table that is also the output head exists once."""
    if len(ids) and not 0 <= ids.min() <= ids.max() < table.shape[0]:
        raise InputError(f"embed: ids must be from 0 to {table.shape[0] - 1}")
    panel, lane = np.divmod(ids, LANES)
    rows = np.ascontiguousarray(table.panels[panel, :, lane])
    if table.format.quantised:
        group_scales, row_scales, input_scales = table.scales
        integers = _integers(rows, table.format)
        rows = quantise.restore(integers, group_scales[panel, :, lane], row_scales[panel, 0, lane], input_scales)
    elif rows.dtype != FLOAT32:
        rows = rows.view(table.format.dtype)
    return rows[:, : table.shape[1]].astype(FLOAT32)
