"""What the tuned kernels stand on. Read `target.py` and `words.py`; the rest when a kernel sends you there."""
