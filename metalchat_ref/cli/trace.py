"""`metalchat-ref trace`: one prompt, from its template to its reply, with all that happens between."""

from collections import defaultdict
from typing import TYPE_CHECKING

import click

from metalchat_ref.cli.options import ModelArgs, loading_options, model_option, raw_option, sampling_options
from metalchat_ref.cli.tables import echo_setup, echo_table
from metalchat_ref.cli.terminal import echo, read_prompt
from metalchat_ref.errors import InputError

if TYPE_CHECKING:
    from metalchat_ref.generation.messages import ChatMessage
    from metalchat_ref.generation.options import SamplingOptions
    from metalchat_ref.trace.recording import Step, Trace

CANDIDATES = 4  # shown for each step


@click.command(context_settings={"default_map": {"max_tokens": 16}})
@click.argument("text", required=False)
@raw_option
@click.option("--layer", type=click.IntRange(0), default=0, show_default=True, help="The layer whose ops are listed.")
@click.option("--html", type=click.Path(dir_okay=False), help="Also write a page of attention maps and guesses.")
@model_option
@loading_options
@sampling_options
def trace(
    text: str | None,
    raw: bool,
    layer: int,
    html: str | None,
    name: str,
    loading: ModelArgs,
    sampling: "SamplingOptions",
) -> None:
    """Follow TEXT, or standard input, through the model."""
    from metalchat_ref.loading import load
    from metalchat_ref.trace import Trace, first_departure, write_page

    if loading.draft not in (None, "off"):
        raise InputError("trace follows one forward pass a token, so it takes no --draft")
    text = read_prompt(text)
    message: ChatMessage = {"role": "user", "content": text}
    prompt = text if raw else [message]
    options = loading.keywords()
    kernels = options["kernels"]
    if kernels and kernels.replaced:
        others = {key: value for key, value in options.items() if key != "kernels"}
        if departure := first_departure(name, kernels, prompt, max_tokens=2, **others):
            echo(departure)
            raise SystemExit(1)
        echo(f"{', '.join(kernels.replaced)}: as defined in every layer, in prefill and in a step of decode.\n")
    model = load(name, **options)
    layers = model.transformer.config.num_hidden_layers
    if layer >= layers:
        raise InputError(f"--layer must be from 0 to {layers - 1} for this model, not {layer}")
    recorded = Trace(model, prompt, **sampling)
    show(recorded, layer)
    if html:
        write_page(recorded, html)


def show(trace: "Trace", layer: int) -> None:
    """In the order in which things happen to a prompt."""
    echo_setup(trace.model)
    echo(f"\nThe model reads\n{trace.model.tokenizer.decode(trace.prompt)}")
    echo(f"\nas {len(trace.prompt)} tokens")
    echo("  ".join(f"{trace.token_string(token)!r}:{token}" for token in trace.prompt))

    prefill = 1 + sum(step.logits is None for step in trace.steps)  # it ends with the step that gives the first logits
    phases = {"prefill": trace.steps[:prefill], "decode": trace.steps[prefill:]}
    phases = {phase: steps for phase, steps in phases.items() if steps}
    for phase, steps in phases.items():
        echo(f"\nLayer {layer} and the two ends, in {phase} (T = {len(steps[0].read)})")
        show_ops(steps[0], layer)
    echo("\nShare of the time (the rest is Python, residual sums, sampling and this trace)")
    for phase, steps in phases.items():
        echo(f"{phase:>9} {shares(steps)}")
    echo()
    show_steps(trace)
    if trace.completion.thought:
        echo(f"\nThe thought\n{trace.completion.thought}")
    echo(f"\nThe reply ({trace.completion.finish_reason})\n{trace.completion.text}")


def show_ops(step: "Step", layer: int) -> None:
    rows = []
    for place, shapes, result, seconds in step.calls:
        if place.layer in (layer, None):
            flow = " ".join(map(str, shapes)) + (f" -> {result}" if result else "")
            rows.append([f"{seconds * 1e3:.3f}", f"{place.op} {place.weights}", flow])
    echo_table(["ms", "op", "shapes"], rows, left=["op", "shapes"])


def shares(steps: list["Step"]) -> str:
    total = sum(step.seconds for step in steps)
    by_op: dict[str, float] = defaultdict(float)
    for step in steps:
        for call in step.calls:
            by_op[call.place.op] += call.seconds
    parts = sorted(by_op.items(), key=lambda part: -part[1])
    parts.append(("the rest", total - sum(by_op.values())))
    return f"{total * 1e3:.0f} ms: " + ", ".join(f"{op} {seconds / total:.0%}" for op, seconds in parts)


def show_steps(trace: "Trace") -> None:
    rows = []
    cached = 0
    for number, step in enumerate(trace.steps, 1):
        cached += len(step.read)
        likeliest = candidates(trace, step, chosen=trace.ids[cached : cached + 1])
        megabytes = f"{step.cache_bytes / 1e6:.1f}"
        rows.append([number, len(step.read), cached, megabytes, f"{step.seconds * 1e3:.1f}", likeliest])
    headers = ["step", "read", "cached", "cache MB", "ms", "the likeliest next tokens; * was chosen"]
    echo_table(headers, rows, left=headers[-1:])


def candidates(trace: "Trace", step: "Step", chosen: list[int]) -> str:
    """`chosen` holds the step's token, unless that ended the reply."""
    from metalchat_ref.kernels import NUMPY

    if step.logits is None:
        return ""
    probabilities = NUMPY.softmax(step.logits)
    best = (-probabilities).argsort()[:CANDIDATES].tolist()
    cells = []
    for token in dict.fromkeys(best + chosen):
        mark = "*" if token in chosen else ""
        cells.append(f"{mark}{trace.token_string(token)!r} {probabilities[token]:.0%}")
    return "  ".join(cells)
