"""Words that ask for memory before it is needed. A fetch takes as long as a thousand multiply-adds.

Each takes (array, offset) and starts fetching array.flat[offset : offset + LANES]. Past the array's end is harmless.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from metalchat_ref.kernels.simd.products import I32, call
from metalchat_ref.kernels.simd.target import LANES

LINE = 64  # bytes


def _word(*, write: bool = False, keep: bool = True, lines: int | None = None) -> Any:
    @intrinsic
    def word(_: Any, array: Any, offset: Any) -> Any:
        def generate(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
            start = b.bitcast(b.gep(context.make_array(array)(context, b, args[0]).data, [args[1]]), cgutils.voidptr_t)
            hints = I32(int(write)), I32(3 if keep else 0), I32(1)
            for line in range(0, LANES * array.dtype.bitwidth // 8, LINE)[:lines]:
                call(b, "llvm.prefetch.p0", ir.VoidType(), b.gep(start, [I32(line)]), *hints)

        return types.none(array, types.intp), generate

    return word


prefetch = _word()
prefetch_line = _word(lines=1)  # only the first 64 bytes
prefetch_once = _word(keep=False)  # for a single use, so that it pushes nothing out of the larger caches
prefetch_to_write = _word(write=True)
