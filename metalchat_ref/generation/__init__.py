"""Logits -> text. Read `samplers.py`, `request.py`, `engine.py`, then `model.py`, which is what users call."""
