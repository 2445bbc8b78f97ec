"""What the tuned kernels stand on. Read `target.py`, `words.py`, `products.py`, then `jit.py`."""
