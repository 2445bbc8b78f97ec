"""Where does a custom kernel first go wrong? Comparing two runs cannot tell, since every later input differs too.

So the model runs on the definitions, and at each call the custom kernel is tried on the same, right, inputs.
"""

from typing import Any

import numpy as np

from metalchat_ref.errors import InputError
from metalchat_ref.generation.model import Prompt
from metalchat_ref.kernels import NUMBA, NUMPY, Kernels
from metalchat_ref.kernels.formats import FLOAT_NAMES
from metalchat_ref.kernels.paging import AttentionMetadata
from metalchat_ref.loading import load
from metalchat_ref.repository import Source
from metalchat_ref.trace.hooks import Arguments, Op, Place, with_hook
from metalchat_ref.workbench.checking import Wrong, compare


def first_departure(name: Source, kernels: Kernels, prompt: Prompt, max_tokens: int = 2, **loading: Any) -> str | None:
    """Where and how a replaced op first leaves its definition; None if none does. `loading` is as for `load`."""
    base = NUMBA if kernels.name == "numba" else NUMPY
    model = load(name, kernels=base.replace(**{op: getattr(NUMPY, op) for op in kernels.replaced}), **loading)
    cache_dtype = model.transformer.cache_dtype

    def check(place: Place, function: Op, args: Arguments) -> np.ndarray:
        precision = model.transformer.weights.format
        if place.op == "attention":  # a kernel may round to the cache's dtype, whatever the weights have
            precision = FLOAT_NAMES[cache_dtype]
            args = args[0].astype(cache_dtype).astype(np.float32), *args[1:]
        try:
            compare(kernels, place.op, _pages_in_use(args), precision, stored="f32")  # weights are rounded already
        except Wrong as wrong:
            layer = "" if place.layer is None else f"layer {place.layer}"
            where = ", ".join(filter(None, [layer, place.weights, "decode" if request.tokens else "prefill"]))
            raise Wrong(f"{place.op} first leaves its definition in {where}:\n{wrong}") from None
        return function(*args)

    checked = with_hook(model, check, kernels.replaced)
    request = checked.submit(prompt, max_tokens=max_tokens, ignore_eos=True)
    try:
        list(checked.follow(request))
    except Wrong as wrong:
        return str(wrong)
    if request.finish_reason == "context":
        raise InputError(f"the context has no room for {max_tokens} tokens after the prompt, so they were not checked")
    return None


def _pages_in_use(args: Arguments) -> Arguments:
    """`compare` copies its arguments, and the pools of keys and values, which have four axes, are mostly unused."""
    for layout in args:
        if isinstance(layout, AttentionMetadata):
            return tuple(arg[: layout.last_page + 1] if getattr(arg, "ndim", 0) == 4 else arg for arg in args)
    return args
