"""What does a kernel do to a real model? To its speed, to its logits, and to their being the same in any batch."""

from collections.abc import Mapping
from time import perf_counter

import numpy as np

from metalchat_ref.generation.model import Model
from metalchat_ref.measure import speed
from metalchat_ref.model.basic import BasicTransformer, Candidates, greedy
from metalchat_ref.workbench.timing import settle

TEXT = "A kernel is right when it agrees with its definition, and fast when the whole model says so: 1, 2, 3, 4, 5."
PREFILL, DECODE, ROUNDS = 128, 16, 3
PATIENCE = 60  # seconds, after which a slow kernel gets no further round


def speeds(models: Mapping[str, Model]) -> dict[str, np.ndarray]:
    """Each model's median tokens a second, in prefill and then in decode. They take turns; the first round compiles."""
    rates: dict[str, list[tuple[float, float]]] = {name: [] for name in models}
    start = perf_counter()
    for done in range(ROUNDS + 1):
        for name, model in models.items():
            settle(model.transformer.threads)
            rates[name].append((speed.prefill(model, PREFILL), speed.decode(model, DECODE, depth=PREFILL)))
        if done and perf_counter() - start > PATIENCE:
            break
    return {name: np.median(rounds[1:], axis=0) for name, rounds in rates.items()}


def drift(yours: np.ndarray, ours: np.ndarray) -> tuple[float, int]:
    """Two sets of logits (T, V) -> their largest difference, and at how many positions the best token is the same."""
    return float(np.abs(yours - ours).max()), int((yours.argmax(axis=1) == ours.argmax(axis=1)).sum())


def one_by_one(transformer: BasicTransformer, ids: list[int]) -> np.ndarray:
    """What `transformer.logits(ids)` computes in one batch, from a forward pass for each token."""
    rows = []

    def keep(candidates: Candidates) -> Candidates:
        rows.append(candidates.logits)
        return candidates

    transformer.set_sampler(keep)
    for position, token in enumerate(ids):
        transformer.transform([token], position)
    transformer.set_sampler(greedy)
    return np.stack(rows)
