"""A trace as lines for a terminal, in the order in which things happen to a prompt."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from metalchat_ref.kernels import NUMPY
from metalchat_ref.trace.recording import Step, Trace

CANDIDATES = 4


def lines(trace: Trace, layer: int) -> Iterator[str]:
    transformer: Any = trace.model.transformer
    yield f"{trace.model.name}: {transformer.precision}, threads: {transformer.threads}"
    yield f"kernels: {json.dumps(transformer.kernels.describe())}"
    yield f"\nThe model reads\n{trace.model.tokenizer.decode(trace.prompt)}"
    yield f"\nas {len(trace.prompt)} tokens"
    yield "  ".join(f"{trace.spelling(token)!r}:{token}" for token in trace.prompt)
    yield from _ops(trace, layer)
    yield from _shares(trace)
    yield from _steps(trace)
    yield f"\nThe reply ({trace.completion.finish_reason})\n{trace.completion.text}"


def _phases(trace: Trace) -> dict[str, list[Step]]:
    """Prefill ends with the step that gives the first logits."""
    prefill = 1 + sum(step.logits is None for step in trace.steps)
    return {"prefill": trace.steps[:prefill], "decode": trace.steps[prefill:]}


def _ops(trace: Trace, layer: int) -> Iterator[str]:
    for phase, steps in _phases(trace).items():
        for step in steps[:1]:
            yield f"\nLayer {layer} and the two ends, in {phase} (T = {len(step.read)})"
            for place, shapes, result, seconds in step.calls:
                if place.layer in (layer, None):
                    flow = " ".join(map(str, shapes)) + (f" -> {result}" if result else "")
                    yield f"{seconds * 1e3:9.3f} ms  {f'{place.op} {place.weights}':<25} {flow}"


def _shares(trace: Trace) -> Iterator[str]:
    yield "\nShare of the time (the rest is Python, residual sums, sampling and this trace)"
    for phase, steps in _phases(trace).items():
        seconds: Counter[str] = Counter()
        for call in (call for step in steps for call in step.calls):
            seconds.update({call.place.op: call.seconds})
        if total := sum(step.seconds for step in steps):
            shares = [*seconds.most_common(), ("the rest", total - seconds.total())]
            yield f"{phase:>9} {total * 1e3:.0f} ms: " + ", ".join(f"{op} {part / total:.0%}" for op, part in shares)


def _steps(trace: Trace) -> Iterator[str]:
    yield f"\n{'step':>4}{'read':>6}{'cached':>8}{'cache MB':>10}{'ms':>8}  the likeliest next tokens; * was chosen"
    cached = 0
    for number, step in enumerate(trace.steps, 1):
        cached += len(step.read)
        cells = []
        if step.logits is not None:
            chances, chosen = NUMPY.softmax(step.logits), trace.ids[cached : cached + 1]
            for token in dict.fromkeys([*(-chances).argsort()[:CANDIDATES].tolist(), *chosen]):
                cells.append(f"{'*' * (token in chosen)}{trace.spelling(token)!r} {chances[token]:.0%}")
        sizes = f"{number:>4}{len(step.read):>6}{cached:>8}{step.cache_bytes / 1e6:>10.1f}{step.seconds * 1e3:>8.1f}"
        yield f"{sizes}  {'  '.join(cells)}"
