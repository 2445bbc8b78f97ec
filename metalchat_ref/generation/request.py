"""One reply in the making: its options, how its next token is chosen, its text so far, and why it ended.

`engine.py` computes the logits, and hands each request its own row.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from numbers import Integral

from metalchat_ref.errors import InputError
from metalchat_ref.generation import samplers
from metalchat_ref.generation.stopping import StopStrings
from metalchat_ref.model.basic import Candidates, Sampler
from metalchat_ref.model.cache import Chain
from metalchat_ref.tokenizer import Tokenizer


@dataclass(frozen=True)
class Completion:
    text: str
    tokens: list[int]  # without the end-of-sequence token
    finish_reason: str  # "eos"; "stop": a stop string, the scanner, or a choice made; "length": max_tokens; "context"
    prompt_tokens: int


@dataclass(frozen=True)
class Options:
    """The keywords of `generate`."""

    max_tokens: int = 512
    temperature: float = 0.0
    seed: int = 0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    stop: str | Sequence[str] | None = None
    choices: Sequence[str] | None = None  # the reply is one of these
    scanner: Callable[[int], bool] | None = None  # is shown each sampled token; False rejects it and ends the reply
    ignore_eos: bool = False

    def sampler(self) -> Sampler:
        penalty = [samplers.RepetitionPenalty(self.repetition_penalty)] if self.repetition_penalty != 1 else []
        filters: list[Sampler] = [samplers.TopK(self.top_k), samplers.TopP(self.top_p), samplers.MinP(self.min_p)]
        if self.temperature == 0:
            return samplers.Sequential([*penalty, samplers.greedy])
        draw = [samplers.Temperature(self.temperature), *filters, samplers.Multinomial(self.seed)]
        return samplers.Sequential([*penalty, *draw])


class Request:
    """Tokens only, which is all that a draft needs. `TextRequest` adds the text."""

    def __init__(self, prompt: list[int], options: Options, context: int) -> None:
        if not isinstance(options.max_tokens, Integral) or options.max_tokens < 0:
            raise InputError(f"max_tokens must be a whole number from 0, not {options.max_tokens!r}")
        self.options, self.sampler = options, options.sampler()
        self.history, self.prompt_tokens = list(prompt), len(prompt)  # history: the prompt, then the reply
        self.chain = Chain()  # the part of the history that is in the cache
        self.limit = min(len(prompt) + options.max_tokens, context)
        self.finish_reason: str | None = None
        self.error: Exception | None = None

    @property
    def tokens(self) -> list[int]:
        return self.history[self.prompt_tokens :]

    @property
    def done(self) -> bool:
        return self.finish_reason is not None

    def advance(self, candidates: Candidates) -> None:
        """Choose the next token."""
        self.accept(int(self.sampler(candidates).ids[0]))
        self.finish_if_full()

    def accept(self, token: int) -> None:
        self.history.append(token)

    def finish_if_full(self) -> None:
        if not self.done and len(self.history) >= self.limit:
            self.finish("length" if len(self.history) - self.prompt_tokens == self.options.max_tokens else "context")

    def finish(self, reason: str) -> None:
        self.finish_reason = reason

    def fail(self, error: Exception) -> None:
        self.error, self.finish_reason = error, "error"


class TextRequest(Request):
    def __init__(
        self, prompt: list[int], options: Options, context: int, tokenizer: Tokenizer, eos: Collection[int]
    ) -> None:
        super().__init__(prompt, options, context)
        self.tokenizer, self.eos = tokenizer, () if options.ignore_eos else eos
        self.stops = StopStrings(options.stop)
        self.pieces: list[str] = []
        self.choices = None if options.choices is None else self._restrict(options.choices)
        # A free reply continues the prompt's text; a choice stands alone, as it was encoded.
        self.decoder = tokenizer.decoder(after=() if self.choices else prompt)

    def _restrict(self, choices: Sequence[str]) -> samplers.Choices:
        if isinstance(choices, str) or not choices or not all(isinstance(c, str) and c for c in choices):
            raise InputError(f"choices takes a list of strings that are not empty, not {choices!r}")
        stage = samplers.Choices([self.tokenizer.encode(choice) for choice in choices], self.prompt_tokens)
        longest, room = max(map(len, stage.spellings)), self.limit - self.prompt_tokens
        if longest > room:
            raise InputError(f"the longest of the choices has {longest} tokens; max_tokens and context leave {room}")
        self.sampler = samplers.Sequential([stage, self.sampler])
        return stage

    def accept(self, token: int) -> None:
        if self.choices and token not in self.choices.following(self.history):
            return self.finish("stop")
        if token in self.eos:
            return self.finish("eos")
        if self.options.scanner and not self.options.scanner(token):
            return self.finish("stop")
        self.history.append(token)
        if token < len(self.tokenizer):  # a vocabulary is often padded with ids that spell nothing
            self.pieces.append(self.stops.push(self.decoder.push(token)))
        if self.stops.stopped or (self.choices and self._chosen(self.choices)):
            self.finish("stop")
        return None

    def _chosen(self, choices: samplers.Choices) -> bool:
        return choices.complete(self.history) and (
            len(self.history) == self.limit or not choices.following(self.history)
        )

    def finish(self, reason: str) -> None:
        self.pieces.append(self.stops.push(self.decoder.flush()) + self.stops.held)
        super().finish(reason)

    def result(self) -> Completion:
        if self.error:
            raise self.error
        if self.finish_reason is None:
            raise RuntimeError("this request has not finished: call step() until it is done")
        return Completion("".join(self.pieces), self.tokens, self.finish_reason, self.prompt_tokens)
