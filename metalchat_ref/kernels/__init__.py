"""The arithmetic: one file an op, each with its NumPy definition and its tuned numba kernel. Start at `sets.py`."""

from metalchat_ref.kernels.sets import NUMBA, NUMPY, OPS, Kernels

__all__ = ["NUMBA", "NUMPY", "OPS", "Kernels"]
