"""One reply, which the model and we may write in turns: `frame.py` shows why.

Each question to the model is a new request for the prompt and the reply so far, which the prefix cache makes cheap.
"""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from metalchat_ref.generation.model import Model


class Ended(Exception):
    """The model, a token scanner or a limit ended the reply in the middle of a call."""


class Reply:
    def __init__(self, model: Model, prompt: list[int], sink: Callable[[str], Any], options: dict[str, Any]) -> None:
        self.model, self.prompt, self.sink, self.options = model, prompt, sink, options
        self.text, self.finish_reason = "", "stop"

    def write(self, text: str) -> None:
        self.text += text
        self.sink(text)

    def sample(self, needed: int = 1, **options: Any) -> Generator[str, None, None]:
        """The model's continuation, in pieces that are not yet part of the reply. It needs room for `needed` tokens."""
        ids = self.prompt + self.model.tokenizer.encode(self.text, allow_special=True)
        budget = self.options["max_tokens"] + len(self.prompt) - len(ids)
        if self.text and min(budget, self.model.transformer.context - len(ids)) < needed:
            self.finish_reason = "length" if budget < needed else "context"
            raise Ended
        request = self.model.submit(ids, **self.options | {"max_tokens": budget} | options)
        yield from self.model.follow(request)
        self.finish_reason = request.result().finish_reason

    def choose(self, *choices: str) -> str:
        """Choices end where tokens do, as in `name",`: a model hardly ever writes that quote as a token of its own."""
        if len(choices) == 1:
            return choices[0]
        tokenizer = self.model.tokenizer  # some, like Llama 2's, put a space before whatever they encode
        space = " " if tokenizer.token_bytes(tokenizer.encode("a")[0]).startswith(b" ") else ""
        asked = {choice.removeprefix(space): choice for choice in choices}
        longest = max(len(tokenizer.encode(choice)) for choice in asked)
        return asked["".join(self.sample(longest, choices=list(asked), scanner=None, stop=None))]

    def generate(self) -> None:
        """The model writes it all."""
        with closing(self.sample()) as pieces:
            for piece in pieces:
                self.write(piece)
