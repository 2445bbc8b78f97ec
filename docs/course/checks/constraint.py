import numpy as np
from checks.comparing import compare
from checks.racing import show, timed
from solutions import constraint as ours

from metalchat_ref import load
from metalchat_ref.generation.samplers import keep

TEXTS = [(b"", b"no"), (b"", b"x"), (b"", b"n"), (b"", b"o"), (b"", b"nx"), (b"n", b"o"), (b"n", b"n"), (b"", b"not")]
CASES = [{"so_far": so_far, "token": token, "choices": [b"no"]} for so_far, token in TEXTS]
CASES += [
    {"so_far": so_far, "token": token, "choices": [b"no", b"not", b"yes"]}
    for so_far, token in [*TEXTS, (b"", b"y"), (b"y", b"o"), (b"no", b"t"), (b"no", b"s"), (b"not", b"e")]
]
PROMPT = "The animal that says woof is the"
CHOICES = [" domestic cat", " domestic dog", " grey heron"]


def if_any(fits):
    return lambda so_far, token, choices: any(fits(so_far + token, choice) for choice in choices)


MISTAKES = {
    "it allows only a token that completes a choice. A start of one is enough.": if_any(bytes.__eq__),
    "it allows text from the middle of a choice. Use `startswith`, not `in`.": if_any(lambda text, full: text in full),
    "the test is backwards: the choice must start with the text.": if_any(bytes.startswith),
    "a token may run past the end of a choice.": if_any(lambda text, full: full.startswith(text[: len(full)])),
    "`so_far` is not used.": lambda so_far, token, choices: ours.is_allowed(b"", token, choices),
    "only the token's first byte is tested.": lambda so_far, token, choices: ours.is_allowed(
        so_far, token[:1], choices
    ),
    "it gives up after the first choice.": lambda so_far, token, choices: ours.is_allowed(so_far, token, choices[:1]),
}


def check(work):
    compare(work.is_allowed, ours.is_allowed, CASES, MISTAKES, "is `so_far + token` the start of any choice?")


def run(work, name):
    model = load(name, draft=False)
    prompt = model.encode(PROMPT)
    texts = model.vocabulary.texts  # each token's bytes
    choices = [choice.encode() for choice in CHOICES]

    def stage(candidates):
        so_far = b"".join(texts[id] for id in candidates.history[len(prompt) :])
        if so_far in choices:
            return keep(candidates, sorted(model.eos))
        return keep(
            candidates, np.flatnonzero([text != b"" and work.is_allowed(so_far, text, choices) for text in texts])
        )

    model.generate(prompt, max_tokens=2)
    print(f"Prompt: {PROMPT!r}. Choices: {CHOICES}")
    for label, options in {"yours": {"sampler": stage}, "ours": {"choices": CHOICES}, "free": {}}.items():
        reply, seconds = timed(model.generate, prompt, max_tokens=8, **options)
        show(label, f"{len(reply.tokens) / seconds:5.1f} tokens/s", reply.text)
