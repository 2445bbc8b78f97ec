"""What does a kernel do to a real model's logits? Rounding moves them a little, and a bug moves them a lot.

The measure is the KL divergence of the next token's distribution from ours, at the worst position of a text. The text
is read as one batch, as in prefill, and then a token at a time, as in decode. A lossy matmul moves the logits by
design, so it is compared with our kernels on its own weights. `mean_divergence` says what those weights cost. Read
`perplexity.py` next.
"""

import copy
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from metalchat_ref.generation.likelihood import kl_divergence
from metalchat_ref.generation.model import Model
from metalchat_ref.model.basic import BasicTransformer, LogitsRequest
from metalchat_ref.model.engine import Engine
from metalchat_ref.model.transformer import Transformer
from metalchat_ref.workbench.checking import Wrong, allowed_error, is_lossy
from metalchat_ref.workbench.inputs import Inputs
from metalchat_ref.workbench.perplexity import perplexity
from metalchat_ref.workbench.specs import MEAN, SPECS

TEXT = "A kernel is right when it agrees with its definition, and fast when the whole model says so: 1, 2, 3, 4, 5."
PASSAGE = """The river rises in the hills, flows past three towns and an old mill, and reaches the sea after 140 miles.
For most of its history it was the only road that the valley had. Barges carried wool and timber down to the coast, and
came back with salt, coal and news. When the railway opened in 1864, the trade was gone within ten years.

"Why did they keep the locks in repair, then?" a visitor once asked the keeper.
"Because of the floods," she said. "Water has to go somewhere, and we would rather choose where."

A lock is a simple machine. It has two gates, and a chamber between them. To lift a boat, close the lower gate, let
water in from above until the levels are equal, and then open the upper gate. A chamber that is 30 metres long and 5
wide, with a rise of 2 metres, uses 30 * 5 * 2 = 300 cubic metres each time. In Python:

def water_used(length, width, rise, boats=1):
    return length * width * rise * boats

Today the towpath belongs to walkers and cyclists. Herons stand in the shallows below the weir, and otters, which had
not been seen for fifty years, have returned to the upper reaches."""
MAX_DIVERGENCE = 1.0  # nats. On SmolLM2-135M, 8-bit inputs cost 0.02 with a scale a group, and 0.5 with a scale a row


class Drift(NamedTuple):
    divergence: float  # from ours, at the worst position
    largest: float  # difference from our logits
    same_best: int  # positions at which the best token is ours
    positions: int
    batch_dependence: float  # the largest difference between one batch and a token at a time


def check_matrices(yours: Transformer, ours: Transformer) -> None:
    """Try a custom matmul on each of the model's own matrices, since `pack` may treat them by name."""
    reference = _reference(yours, ours)
    tolerance = allowed_error(yours.kernels, "matmul", yours.weights.format)
    for (name, inputs, w), (_, _, right_w) in zip(_matrices(yours), _matrices(reference), strict=True):
        x = Inputs().normal(7, inputs)
        x[0] += MEAN
        want = reference.kernels.matmul(x, right_w)
        scale = np.abs(want).max(axis=1, keepdims=True) + 1e-30
        for rows in 1, len(x):
            error = (np.abs(yours.kernels.matmul(x[:rows], w) - want[:rows]) / scale[:rows]).max()
            if not error <= tolerance:
                raise Wrong(
                    f"The model goes wrong in {name}: with T={rows}, matmul has an error of {error:.1e}, "
                    f"where {tolerance:g} is allowed."
                )


def measure_drift(yours: Model[Transformer], ours: Model[Transformer]) -> Drift:
    """How far the logits have moved; `Wrong` if that is more than rounding explains."""
    ids = ours.encode(TEXT)
    want = _reference(yours.transformer, ours.transformer).logits(ids)
    batched = yours.transformer.logits(ids)
    in_prefill = _checked_divergence(want, batched, "prefill")
    stepwise = one_by_one(yours.transformer, ids)
    in_decode = _checked_divergence(want, stepwise, "decode")
    return Drift(
        divergence=max(in_prefill, in_decode),
        largest=float(np.abs(batched - want).max()),
        same_best=int(np.sum(batched.argmax(axis=1) == want.argmax(axis=1))),
        positions=len(ids),
        batch_dependence=float(np.abs(batched - stepwise).max()),
    )


def mean_divergence(model: Model, reference: Model) -> float:
    """From the reference, over the tokens of a passage: enough to rank formats that differ clearly."""
    return perplexity(model, reference.tokenizer.encode(PASSAGE), against=reference).kl or 0.0


def one_by_one(transformer: BasicTransformer, ids: list[int]) -> np.ndarray:
    """What `transformer.logits(ids)` computes in one batch, from a forward pass for each token."""
    transformer.engine.cache.clear()  # or it would find the keys and values that a batch has left
    requests = [LogitsRequest(ids[: end + 1], 1, transformer.config.vocab_size) for end in range(len(ids))]
    for request in requests:
        transformer.engine.run([request])  # all but its last token are in the cache
    return np.concatenate([request.logits for request in requests])


def _matrices(transformer: Transformer) -> Iterator[tuple[str, int, object]]:
    """Each one's name, number of inputs and packed weights."""
    calls = SPECS["matmul"].in_model(transformer.config, 1)
    for i, layer in enumerate(transformer.weights.layers):
        for name, sizes in zip(("qkv_proj", "o_proj", "gate_up_proj", "down_proj"), calls, strict=True):
            yield f"{name} of layer {i}", int(sizes["inputs"]), getattr(layer, name).weight
    yield "lm_head", transformer.config.hidden_size, transformer.weights.lm_head.weight


def _reference(yours: Transformer, ours: Transformer) -> Transformer:
    """Ours or, if your matmul is lossy, our kernels on your weights, each unpacked as it is needed."""
    if not is_lossy(yours.kernels):
        return ours
    unpack = yours.kernels.matmul.unpack  # type: ignore[attr-defined]

    def matmul(x: np.ndarray, packed: object) -> np.ndarray:
        return x @ np.asarray(unpack(packed), np.float32).T

    mixed = copy.copy(yours)
    mixed.kernels = dataclasses.replace(ours.kernels, matmul=matmul, embed=yours.kernels.embed)
    mixed.engine = Engine(mixed, mixed.new_cache())
    return mixed


def _checked_divergence(want: np.ndarray, got: np.ndarray, phase: str) -> float:
    if not np.isfinite(got).all():
        raise Wrong(f"The model goes wrong in {phase}: its logits are not finite.")
    divergences = kl_divergence(want, got)
    if divergences.max() > MAX_DIVERGENCE:
        raise Wrong(
            f"The model goes wrong in {phase}: at position {divergences.argmax()}, the KL divergence from ours is "
            f"{divergences.max():.2g} nats, where {MAX_DIVERGENCE:g} is allowed."
        )
    return float(divergences.max())
