"""Tokens -> logits. Read `config.py`, `weights.py`, then the forward pass in `transformer.py`."""
