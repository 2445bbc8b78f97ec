"""The SIMD words (intrinsics): a few operations on a *tile*, some rows of LANES numbers that stay in vector registers.

numba cannot be talked into keeping 24 sums in registers, so each word here writes a few lines of LLVM's language
itself. A row is one wide vector, which LLVM cuts into the CPU's registers. Kernels are then plain loops over these
words: read the docstrings here, then `matmul.py`. Like the rest of numba, no word checks bounds.
"""

from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import intrinsic, models, register_model

from metalchat_ref.kernels.simd import products
from metalchat_ref.kernels.simd.groups import sum_in_halves
from metalchat_ref.kernels.simd.numbers import as_float32
from metalchat_ref.kernels.simd.products import F32, I8, I32, Values, Word, call, splat, vector
from metalchat_ref.kernels.simd.target import LANES

CACHE_LINE = 64  # bytes
NIBBLES = 0x0F0F0F0F  # the low four bits of each byte of a word
PACKED = {types.uint32: "pairs", types.int32: "bytes"}  # a lane holds two bfloat16, or four 8-bit integers


class Tile(types.Type):
    """numba's type for a tile. The height is part of it, so a function is compiled once for each height it is given."""

    def __init__(self, kind: str, rows: int) -> None:
        self.kind = kind
        self.rows = rows
        super().__init__(f"Tile({kind}, {rows})")


@register_model(Tile)
class TileModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, tile: Tile) -> None:
        super().__init__(manager, tile, ir.ArrayType(vector(F32 if tile.kind == "float" else I32), tile.rows))


def address(
    context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values, at: int, down: int = 0
) -> ir.Value:
    """The address of array[index], `down` rows further on, where arguments `at` and `at + 1` are array and index."""
    array_type, index_type = signature.args[at : at + 2]
    index = [
        context.cast(b, value, of, types.intp)
        for value, of in zip(cgutils.unpack_tuple(b, args[at + 1]), index_type, strict=True)
    ]
    if down:
        index[-2] = b.add(index[-2], index[-2].type(down))
    return cgutils.get_item_pointer(context, b, array_type, context.make_array(array_type)(context, b, args[at]), index)


def read_row(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
    """LANES entries from array[index] on, as they are stored, where the first two arguments are array and index."""
    row = vector(context.get_data_type(signature.args[0].dtype))
    return b.load(b.bitcast(address(context, b, signature, args, 0), row.as_pointer()), align=1)


def _rows(b: ir.IRBuilder, tile: ir.Value) -> list[ir.Value]:
    return [b.extract_value(tile, r) for r in range(tile.type.count)]


@intrinsic(prefer_literal=True)
def zeros(_: Context, rows: types.Integer) -> Word | None:
    """A tile of float zeros. `rows` must be a constant."""
    if not isinstance(rows, types.IntegerLiteral):
        return None
    tile = Tile("float", rows.literal_value)
    return tile(rows), lambda context, b, signature, args: context.get_value_type(tile)(None)


@intrinsic
def load(_: Context, array: types.Array, index: types.BaseTuple) -> Word:
    """One row: LANES entries from array[index] on. Single numbers become float32; pairs and bytes stay packed."""
    kind = PACKED.get(array.dtype, "float")

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        row = read_row(context, b, signature, args)
        return cgutils.pack_array(b, [as_float32(b, row, array.dtype) if kind == "float" else row])

    return Tile(kind, 1)(array, index), generate


@intrinsic
def reload(_: Context, array: types.Array, index: types.BaseTuple, like: Tile) -> Word:
    """The tile, as tall as `like`, that `store` put there."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        rows = [address(context, b, signature, args, 0, r) for r in range(like.rows)]
        return cgutils.pack_array(b, [b.load(b.bitcast(row, vector(F32).as_pointer()), align=4) for row in rows])

    return like(array, index, like), generate


@intrinsic
def store(_: Context, array: types.Array, index: types.BaseTuple, tile: Tile) -> Word:
    """array[m + r, n : n + LANES] = tile[r] for every row r, where index is (m, n)."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> None:
        for r, row in enumerate(_rows(b, args[2])):
            b.store(row, b.bitcast(address(context, b, signature, args, 0, r), row.type.as_pointer()), align=4)

    return types.none(array, index, tile), generate


@intrinsic
def broadcast(_: Context, like: Tile, x: types.Array, index: types.BaseTuple) -> Word:
    """A tile of integers as tall as `like`, with x[m + r, k] in every lane of row r, where index is (m, k)."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        entries = [b.load(address(context, b, signature, args, 1, r)) for r in range(like.rows)]
        return cgutils.pack_array(b, [splat(b, entry) for entry in entries])

    return Tile("int", like.rows)(like, x, index), generate


@intrinsic
def multiply_add(_: Context, sums: Tile, w: Tile, x: types.Array, index: types.BaseTuple) -> Word:
    """sums[r] + w * x[m + r, k] for every row r, where index is (m, k). `w` is one row for all, or a row for each.

    Where a lane holds several numbers, * is their dot product with as many from x[m + r, k] on: see `products.py`.
    """

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        rows = _rows(b, args[0])
        weights = _rows(b, args[1])
        for r, row in enumerate(rows):
            lane = b.bitcast(address(context, b, signature, args, 2, r), weights[0].type.element.as_pointer())
            entry = products.splat_input(b, b.load(lane, align=2))
            rows[r] = products.finish(b, products.BY_KIND[w.kind](b, row, weights[r % w.rows], entry))
        return cgutils.pack_array(b, rows)

    return sums(sums, w, x, index), generate


def _by_row(result: Tile, operands: tuple[Tile, ...], step: Callable[..., ir.Value]) -> Word:
    """A word that applies `step` to its operands row by row. An operand of one row serves every row."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        tiles = [_rows(b, tile) for tile in args]
        return cgutils.pack_array(b, [step(b, *(t[r % len(t)] for t in tiles)) for r in range(result.rows)])

    return result(*operands), generate


@intrinsic
def multiply(_: Context, tile: Tile, other: Tile) -> Word:
    return _by_row(tile, (tile, other), ir.IRBuilder.fmul)


@intrinsic
def add(_: Context, tile: Tile, other: Tile) -> Word:
    return _by_row(tile, (tile, other), ir.IRBuilder.fadd)


@intrinsic
def reduce_sum(_: Context, tile: Tile) -> Word:
    """The sum of the first row's lanes, always in the same order."""

    def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> ir.Value:
        return sum_in_halves(b, _rows(b, args[0])[0])

    return types.float32(tile), generate


@intrinsic
def to_float(_: Context, tile: Tile) -> Word:
    return _by_row(Tile("float", tile.rows), (tile,), lambda b, row: b.sitofp(row, vector(F32)))


@intrinsic
def low_nibbles(_: Context, tile: Tile) -> Word:
    """The low four bits of every byte."""
    return _by_row(Tile("nibbles", 1), (tile,), lambda b, row: b.and_(row, splat(b, I32(NIBBLES))))


@intrinsic
def high_nibbles(_: Context, tile: Tile) -> Word:
    """The high four bits of every byte."""

    def step(b: ir.IRBuilder, row: ir.Value) -> ir.Value:
        octets = vector(I8, 4 * LANES)
        return b.bitcast(b.lshr(b.bitcast(row, octets), octets(4)), row.type)

    return _by_row(Tile("nibbles", 1), (tile,), step)


@intrinsic
def height(_: Context, tile: Tile) -> Word:
    """The number of rows: a constant, so that an `if` on it costs nothing."""
    return types.intp(tile), lambda context, b, signature, args: context.get_constant(types.intp, tile.rows)


def _prefetcher(*, write: bool = False, keep: bool = True, lines: int | None = None) -> Callable[..., None]:
    @intrinsic
    def word(_: Context, array: types.Array, offset: types.Integer) -> Word:
        def generate(context: BaseContext, b: ir.IRBuilder, signature: Signature, args: Values) -> None:
            start = b.bitcast(b.gep(context.make_array(array)(context, b, args[0]).data, [args[1]]), cgutils.voidptr_t)
            hints = I32(int(write)), I32(3 if keep else 0), I32(1)
            for line in range(0, LANES * array.dtype.bitwidth // 8, CACHE_LINE)[:lines]:
                call(b, "llvm.prefetch.p0", ir.VoidType(), b.gep(start, [I32(line)]), *hints)

        return types.none(array, types.intp), generate

    return word


# A fetch from memory takes as long as a thousand multiply-adds, so these words ask for it before it is needed.
# Each takes (array, offset) and starts fetching array.flat[offset : offset + LANES]. Past the array's end is harmless.
prefetch = _prefetcher()
prefetch_start = _prefetcher(lines=2)  # only the first two cache lines
prefetch_once = _prefetcher(keep=False)  # for a single use, so that it pushes nothing out of the larger caches
prefetch_to_write = _prefetcher(write=True)
