"""Prints our kernels' assembly for an Arm core, on any machine: python -m ...cross TRIPLE CPU KERNEL..."""

import sys
from unittest.mock import patch

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core.registry import cpu_target

llvm.initialize_all_targets()
llvm.initialize_all_asmprinters()
TRIPLE, CPU, *WANTED = sys.argv[1:]
with patch.object(cpu_target.target_context.codegen(), "magic_tuple", lambda: (TRIPLE, CPU, "")):
    from metalchat_ref.kernels import matmul, matmul_int, threads
    from metalchat_ref.kernels.simd import jit, target

jit.OPTIMISED_AT_EVERY_LEVEL.clear()  # or numba would make machine code of it, for the CPU that this is


def array(dtype, axes):
    return np.empty((1,) * axes, dtype)


BOARD, X = array(np.int64, 2), array(np.float32, 2)
JOBS = threads._claim.typingctx.resolve_function_type(
    numba.typeof(threads._claim), (numba.int64, numba.typeof(BOARD), numba.int64), {}
).return_type
SCALES = array(np.int8, 3), array(np.float32, 3), array(np.float32, 1)
KERNELS = {
    "bf16": (matmul._matmul.body, [JOBS, array(np.uint16, 3), X, X[0], 1, 1, 1, 1, 1, X]),
    "integers": (matmul_int._matmul.body, [JOBS, array(np.int32, 3), *SCALES, 1, 1, X, 1, 1, 1, X]),
    "caller": (jit.jit(threads._fork_join), [BOARD, 1, 1]),
    "worker": (jit.jit(threads._serve), [BOARD, 1, BOARD[0]]),
}


def assembly(function, arguments):
    """numba stops at LLVM's language, which is then optimised and compiled for the other CPU."""
    function.compile(tuple(JOBS if argument is JOBS else numba.typeof(argument) for argument in arguments))
    (result,) = function.overloads.values()
    machine = llvm.Target.from_triple(TRIPLE).create_target_machine(CPU, opt=3)
    module = llvm.parse_assembly(str(result.library._get_module_for_linking()))
    module.triple = TRIPLE
    module.data_layout = str(machine.target_data)
    module.get_function(result.fndesc.mangled_name).linkage = "external"
    for linked in module.functions:
        if linked.name.startswith("NRT_") and not linked.is_declaration:  # numba's runtime is compiled for this CPU
            linked.linkage = "available_externally"
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    builder.getModulePassManager().run(module, builder)
    return machine.emit_assembly(module)


print(target.TARGET, target.F16_LOADS)
for name in WANTED:
    print("\f", assembly(*KERNELS[name]))
