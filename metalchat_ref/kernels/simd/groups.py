"""Words for quantising, which work on one group of 32 numbers at once. LLVM does not vectorise loops this short."""

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import intrinsic

from metalchat_ref.kernels.simd.numbers import as_float32
from metalchat_ref.kernels.simd.products import F32, I8, I32, Values, Word, call, pick, splat, vector

GROUP = 32
HALVINGS = 5  # from a group down to one number
FLOATS = vector(F32, GROUP)
INTEGERS = vector(I32, GROUP)


def _pointer(context: BaseContext, b: ir.IRBuilder, group_type: types.Array, group: ir.Value) -> ir.Value:
    data = context.make_array(group_type)(context, b, group).data
    return b.bitcast(data, vector(context.get_data_type(group_type.dtype), GROUP).as_pointer())


def _read(context: BaseContext, b: ir.IRBuilder, group_type: types.Array, group: ir.Value) -> ir.Value:
    return as_float32(b, b.load(_pointer(context, b, group_type, group), align=1), group_type.dtype)


def sum_in_halves(b: ir.IRBuilder, row: ir.Value) -> ir.Value:
    """The sum of a vector's lanes, always in the same order: fold it in half until one lane is left."""
    while row.type.count > 1:
        half = row.type.count // 2
        row = b.fadd(pick(b, row, row, range(half)), pick(b, row, row, range(half, 2 * half)))
    return b.extract_element(row, I32(0))


def _rounded(b: ir.IRBuilder, exact: ir.Value, low: ir.Value, high: ir.Value) -> ir.Value:
    """clip(rint(exact), low, high), as int32."""
    big = FLOATS(1.5 * 2**23)  # adding it rounds to a whole number, which is left in the low bits
    whole = b.sub(b.bitcast(b.fadd(exact, big), INTEGERS), b.bitcast(big, INTEGERS))
    whole = call(b, "llvm.smax.v32i32", INTEGERS, whole, splat(b, low, GROUP))
    return call(b, "llvm.smin.v32i32", INTEGERS, whole, splat(b, high, GROUP))


@intrinsic
def signed_absmax(_: Context, group: types.Array) -> Word:
    """The entry of largest size, with its sign. NaN counts as largest, so it is never lost."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        # Rotate the flipped sign to the lowest bit: the numbers then compare by size, as unsigned integers.
        flipped = b.xor(b.bitcast(_read(context, b, group, args[0]), INTEGERS), INTEGERS(1 << 31))
        sizes = call(b, "llvm.fshl.v32i32", INTEGERS, flipped, flipped, INTEGERS(1))
        top = call(b, "llvm.vector.reduce.umax.v32i32", I32, sizes)
        return b.bitcast(b.xor(call(b, "llvm.fshr.i32", I32, top, top, I32(1)), I32(1 << 31)), F32)

    return types.float32(group), generate


@intrinsic
def round_into(
    _: Context, integers: types.Array, group: types.Array, factor: types.Float, low: types.Integer, high: types.Integer
) -> Word:
    """integers[:] = clip(rint(group * factor), low, high), as int8. Returns their sum."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        exact = b.fmul(_read(context, b, group, args[1]), splat(b, args[2], GROUP))
        whole = _rounded(b, exact, *args[3:])
        b.store(b.trunc(whole, vector(I8, GROUP)), _pointer(context, b, integers, args[0]), align=1)
        return call(b, "llvm.vector.reduce.add.v32i32", I32, whole)

    return types.int32(integers, group, types.float32, types.int32, types.int32), generate


@intrinsic
def rounding_error(
    _: Context, group: types.Array, factor: types.Float, low: types.Integer, high: types.Integer
) -> Word:
    """The sum of the squares of what `round_into` would round away."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        exact = b.fmul(_read(context, b, group, args[0]), splat(b, args[1], GROUP))
        errors = b.fsub(exact, b.sitofp(_rounded(b, exact, *args[2:]), FLOATS))
        return sum_in_halves(b, b.fmul(errors, errors))

    return types.float32(group, types.float32, types.int32, types.int32), generate


@intrinsic
def rotate_into(_: Context, out: types.Array, group: types.Array, factors: types.Array) -> Word:
    """out[:] = outliers.rotate(group * factors)."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> None:
        x = b.fmul(_read(context, b, group, args[1]), _read(context, b, factors, args[2]))
        x = b.fmul(x, FLOATS(GROUP**-0.5))
        for _ in range(HALVINGS):
            even, odd = pick(b, x, x, range(0, GROUP, 2)), pick(b, x, x, range(1, GROUP, 2))
            x = pick(b, b.fadd(even, odd), b.fsub(even, odd), range(GROUP))
        b.store(x, _pointer(context, b, out, args[0]), align=1)

    return types.none(out, group, factors), generate
