"""Decoding a token at a time. A token may end inside a character, so its bytes wait for the rest:

F0 9F | A6 | A9  ->  "", "", "🦩"
"""

import codecs
from collections.abc import Callable


class StreamDecoder:
    """What `push` and then `flush` return, joined, is the text that `Tokenizer.decode` gives."""

    def __init__(self, token_bytes: Callable[[int], bytes], strip_space: bool) -> None:
        self.token_bytes = token_bytes
        self.prefix = b" " if strip_space else b""  # Llama 2 puts a space of its own before a text
        self.utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def push(self, id: int) -> str:
        """The characters that this token completes."""
        data, self.prefix = self.token_bytes(id).removeprefix(self.prefix), b""
        return self.utf8.decode(data)

    def flush(self) -> str:
        """The end of the text: U+FFFD if it was cut inside a character."""
        return self.utf8.decode(b"", final=True)
