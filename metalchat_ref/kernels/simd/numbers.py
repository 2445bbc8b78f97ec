"""16-bit floats for numba, which has none: arrays carry their bits as integers, and these words convert them.

bfloat16 is the top half of a float32: the same range, with 8 bits of precision. float16 has 11, and ends at 65,504.
"""

import ml_dtypes
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from metalchat_ref.kernels.arrays import FLOAT32
from metalchat_ref.kernels.simd.products import F32, I16, I32, BFloat, Values, Word, vector
from metalchat_ref.kernels.simd.target import BF16_DOT, F16_LOADS

BF16 = np.dtype(ml_dtypes.bfloat16)
F16 = np.dtype(np.float16)
BIT_DTYPES: dict[np.dtype, np.dtype] = {FLOAT32: FLOAT32, BF16: np.dtype(np.uint16)}
if F16_LOADS:
    BIT_DTYPES[F16] = np.dtype(np.int16)


def as_bits(array: np.ndarray) -> np.ndarray:
    """The same memory under the dtype that kernels know it by: uint16 for bfloat16, int16 for float16."""
    return array.view(BIT_DTYPES[array.dtype])


def as_float32(b: ir.IRBuilder, value: ir.Value, dtype: types.Type) -> ir.Value:
    """Convert one number, or a row of them."""

    def shaped(element: ir.Type) -> ir.Type:
        return vector(element, value.type.count) if isinstance(value.type, ir.VectorType) else element

    if dtype == types.uint16:
        return b.bitcast(b.shl(b.zext(value, shaped(I32)), shaped(I32)(16)), shaped(F32))
    if dtype == types.int16:
        return b.fpext(b.bitcast(value, shaped(ir.HalfType())), shaped(F32))
    return b.sitofp(value, shaped(F32)) if dtype == types.int8 else value


@intrinsic
def upcast(_: Context, entry: types.Number) -> Word | None:
    """The float32 that an entry of an array of bits stands for. `load` in `words.py` converts a row at a time."""
    if entry not in (types.uint16, types.int16, types.float32):
        return None
    return types.float32(entry), lambda context, b, signature, args: as_float32(b, args[0], entry)


@intrinsic
def downcast(_: Context, number: types.Number, like: types.Array) -> Word:
    """A float32, rounded to the nearest entry that the array of bits `like` can hold."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        if like.dtype == types.uint16 and BF16_DOT:
            return b.bitcast(b.fptrunc(args[0], BFloat()), I16)
        if like.dtype == types.uint16:
            whole = b.bitcast(args[0], I32)
            half_up = b.add(I32(0x7FFF), b.and_(b.lshr(whole, I32(16)), I32(1)))  # ties go to the even neighbour
            return b.trunc(b.lshr(b.add(whole, half_up), I32(16)), I16)
        return b.bitcast(b.fptrunc(args[0], ir.HalfType()), I16) if like.dtype == types.int16 else args[0]

    return like.dtype(types.float32, like), generate


@intrinsic
def float_to_bits(_: Context, number: types.Number) -> Word:
    """The bits of a float32, as an int32. Loops vectorise over an integer `max`, and not over a float one."""
    return types.int32(types.float32), lambda context, b, signature, args: b.bitcast(args[0], I32)


@intrinsic
def bits_to_float(_: Context, number: types.Number) -> Word:
    return types.float32(types.int32), lambda context, b, signature, args: b.bitcast(args[0], F32)
