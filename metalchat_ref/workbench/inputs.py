"""Random arguments for each op, of any size. Weights are plain float32 here. `specs.py` chooses the sizes."""

import numpy as np

from metalchat_ref.kernels.paging import PAGE, AttentionMetadata, Span, cache_dtype, new_pool
from metalchat_ref.model.cache import pages_for

Arguments = tuple[object, ...]  # of one call of an op, by position


class Inputs:
    """One method an op, which returns its arguments. `size` multiplies the values; `sets.py` has the letters."""

    def __init__(self, precision: str = "f32", seed: int = 0) -> None:
        self.random = np.random.default_rng(seed)
        self.cache_dtype = cache_dtype(precision)

    def normal(self, *shape: int) -> np.ndarray:
        return self.random.standard_normal(shape, np.float32)

    def embed(self, T: int, V: int, D: int) -> Arguments:
        table = self.normal(V, D)
        ids = self.random.integers(V, size=T)
        ids[-1] = V - 1
        return table, ids

    def matmul(self, T: int, inputs: int, outputs: int, size: float = 1, mean: float = 0) -> Arguments:
        return self.normal(T, inputs) * size + mean, self.normal(outputs, inputs)

    def rms_norm(self, T: int, D: int, size: float = 1, eps: float = 1e-5, strided: bool = False) -> Arguments:
        x = self.normal(T, D) * size
        return _strided(x) if strided else x, self.normal(D), eps

    def rope(self, T: int, H: int, Dh: int) -> Arguments:
        angles = 3 * self.normal(T, Dh // 2)
        return _strided(self.normal(T, H, Dh)), np.cos(angles), np.sin(angles)

    def softmax(self, H: int, T: int, S: int, size: float = 1, masked: bool = False) -> Arguments:
        scores = self.normal(H, T, S) * size
        if masked:  # about half of each row, and never all of it
            order = self.normal(H, T, S)
            scores[order < np.minimum(order.max(axis=-1, keepdims=True), 0)] = -np.inf
        return (scores,)

    def activation(self, T: int, F: int, curve: str, size: float = 1, strided: bool = False) -> Arguments:
        x = self.normal(T, 2 * F) * size
        return _strided(x) if strided else x, curve

    def store(self, T: int, G: int, Dh: int, cached: int, sequences: int = 1) -> Arguments:
        keys, values, layout = self._cache(T, G, Dh, cached, sequences)
        k, v = self.normal(2, len(layout.slot_mapping), G, Dh)
        return _strided(k), _strided(v), keys, values, layout

    def attention(self, H: int, window: int = 0, size: float = 1, scale: float = 0, **cache: int) -> Arguments:
        keys, values, layout = self._cache(**cache)
        Dh = cache["Dh"]
        q = self.normal(len(layout.slot_mapping), H, Dh) * size
        q = q.astype(self.cache_dtype).astype(np.float32)  # a kernel may round them so, which would blur large scores
        return q, keys, values, layout, scale or Dh**-0.5, window or None

    def _cache(
        self, T: int, G: int, Dh: int, cached: int, sequences: int = 1
    ) -> tuple[np.ndarray, np.ndarray, AttentionMetadata]:
        """A pool with every position filled, and scattered pages for sequences of ever shorter lengths."""
        pages_each = pages_for(cached + T)
        pool_size = sequences * pages_each + 1  # one page is nobody's, and has to stay as it is
        keys, values = new_pool(pool_size, G, Dh, self.cache_dtype)
        keys[:] = self.normal(*keys.shape)
        values[..., :Dh] = self.normal(pool_size, G, PAGE, Dh)
        tables = self.random.permutation(pool_size)[1:].reshape(sequences, pages_each).tolist()
        spans = [Span(cached // (i + 1), max(T - i, 1), pages) for i, pages in enumerate(tables)]
        return keys, values, AttentionMetadata(spans)


def _strided(x: np.ndarray) -> np.ndarray:
    """The same values with a gap after each row, as when q, k and v are slices of one projection."""
    return np.concatenate([x, x[:, :1]], axis=1)[:, :-1]
