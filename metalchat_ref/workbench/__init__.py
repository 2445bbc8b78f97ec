"""A bench for your own kernels: check one, time it, and try it in a model. Start at `specs.py`."""
