"""Text <-> token ids, by byte-pair encoding. Read `bpe.py`, `training.py`, then `tokenizer.py` and what it imports."""

from metalchat_ref.tokenizer.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
