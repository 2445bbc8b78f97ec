"""Two words that let one loop use bfloat16 products where the CPU has them, and float32 ones elsewhere.

That instruction multiplies two pairs in each lane. Weights are packed in pairs once and for all. The KV cache is
written a position at a time, so its rows are paired as they are loaded, which costs one shuffle for six products.
"""

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from metalchat_ref.kernels.simd.numbers import as_float32
from metalchat_ref.kernels.simd.products import I32, Values, Word, pick, vector
from metalchat_ref.kernels.simd.target import BF16_DOT, LANES
from metalchat_ref.kernels.simd.words import Tile, read_row

# What the other factor is rounded to. As arrays, which numba takes far quicker than dtypes.
LIKE_FLOATS = np.empty(0, np.float32)
LIKE_PAIRS = np.empty(0, np.uint16)


def factors_for(matrix: np.ndarray) -> np.ndarray:
    """An empty array of the numbers by which this matrix is multiplied. Unsigned integers are bfloat16's bits."""
    return LIKE_PAIRS if BF16_DOT and matrix.dtype.kind == "u" else LIKE_FLOATS


def _is_paired(array: types.Array) -> bool:
    return BF16_DOT and array.dtype == types.uint16


@intrinsic
def rows_per_load(_: Context, array: types.Array) -> Word:
    """2 or 1: how many rows `load_rows` takes from this array. It is a constant."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, 1 + _is_paired(array))


@intrinsic
def load_rows(_: Context, array: types.Array, index: types.BaseTuple, partner: types.BaseTuple) -> Word:
    """`load(array, index)`, paired lane by lane with the row at `partner` if `rows_per_load` is 2."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        first = read_row(context, b, signature, args)
        if not _is_paired(array):
            return cgutils.pack_array(b, [as_float32(b, first, array.dtype)])
        second = read_row(context, b, signature.return_type(array, partner), [args[0], args[2]])
        in_turn = [lane + side for lane in range(LANES) for side in (0, LANES)]
        return cgutils.pack_array(b, [b.bitcast(pick(b, first, second, in_turn), vector(I32))])

    return Tile("pairs" if _is_paired(array) else "float", 1)(array, index, partner), generate
