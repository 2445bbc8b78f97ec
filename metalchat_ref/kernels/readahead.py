"""Memory stands idle while Python goes from one kernel to the next, and so do the workers. So they read ahead.

A forward pass takes its matrices in the same order every time: the one that followed this matrix last time will follow
it again. Each worker pulls the start of its own part of that one into its cache. A wrong guess costs nothing, since a
prefetch never fails, even from memory that has been freed. `threads.py` has the worker's loop.
"""

import weakref

import numpy as np

from metalchat_ref.kernels.simd.atomics import load_acquire, pause
from metalchat_ref.kernels.simd.jit import inline
from metalchat_ref.kernels.simd.words import CACHE_LINE, prefetch

ADDRESS, PART = range(2)  # the entries of `expected`: where the next matrix starts, and the bytes of a thread's part
MOST = 1 << 20  # bytes, about a core's L2 cache
BURST = 16  # cache lines; a CPU drops the prefetches that it has no room to track

expected = np.zeros(2, np.int64)


class Matrix:
    def __init__(self, address: int, nbytes: int) -> None:
        self.address = address
        self.nbytes = nbytes
        self.following = self


class History:
    """Which matrix followed which. It keeps none of them alive."""

    def __init__(self) -> None:
        self.matrices: dict[int, Matrix] = {}
        self.last = Matrix(0, 0)
        self.expected = expected.data  # quicker to write to than an array

    def record(self, weights: np.ndarray, threads: int) -> None:
        """These weights have just been read."""
        matrix = self.matrices.get(id(weights))
        if matrix is None:
            matrix = self.matrices[id(weights)] = Matrix(weights.ctypes.data, weights.nbytes)
            weakref.finalize(weights, self.matrices.pop, id(weights), None)
        self.last.following = matrix
        self.last = matrix
        self.expected[PART] = matrix.following.nbytes // threads
        self.expected[ADDRESS] = matrix.following.address


history = History()


@inline
def read_ahead(expected: np.ndarray, worker: int, progress: np.ndarray) -> bool:
    """Fetch a little more, if there is any. `progress` is the worker's own: the address of the matrix, and how far."""
    address = load_acquire(expected, (ADDRESS,))
    if address != progress[0]:
        progress[0] = address
        progress[1] = 0
    if progress[1] >= min(expected[PART], MOST):
        return False
    origin = expected.view(np.uint8)  # a prefetch takes an array and an offset, and any array will do
    start = address + worker * expected[PART] + progress[1] - np.int64(expected.ctypes.data)
    for line in range(BURST):
        prefetch(origin, start + line * CACHE_LINE)
    progress[1] += BURST * CACHE_LINE
    pause()
    return True
