"""Text <-> token ids, by byte-pair encoding. Read `bpe.py`, `training.py`, then `tokenizer.py` and what it imports."""

from typing import TYPE_CHECKING

from metalchat_ref.lazy import exports

if TYPE_CHECKING:
    from metalchat_ref.tokenizer.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
__getattr__ = exports(__name__, Tokenizer="tokenizer")
