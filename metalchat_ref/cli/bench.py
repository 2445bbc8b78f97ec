"""`metalchat-ref bench`: each speed from `workbench/speed.py`, beside its ceilings from `workbench/roofline.py`."""

import json
from dataclasses import replace
from functools import partial
from statistics import median

import click

from metalchat_ref.cli.kernels import check_cases
from metalchat_ref.cli.options import ModelArgs, loading_options, model_option
from metalchat_ref.cli.tables import echo_setup, echo_table
from metalchat_ref.cli.terminal import echo
from metalchat_ref.errors import warn

COUNT = click.IntRange(1)
DEPTH = 16  # of the prompts that decoding starts from


@click.command(context_settings={"show_default": True})
@model_option
@loading_options
@click.option("--tokens", type=COUNT, default=512, help="The length of the prompt for prefill.")
@click.option("--steps", type=COUNT, default=32, help="Tokens that each stream decodes.")
@click.option("--streams", type=click.IntRange(2, 64), default=32, help="Sequences in the batch.")
@click.option("--rounds", type=COUNT, default=3, help="Each figure is the median of this many.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def bench(tokens: int, steps: int, streams: int, rounds: int, as_json: bool, name: str, loading: ModelArgs) -> None:
    """Time a model, beside this machine's memory bandwidth and arithmetic peak."""
    from metalchat_ref.workbench import roofline, speed, timing

    if loading.draft not in (None, "off"):
        warn("--draft is left out: bench times one forward pass a token, on random prompts.")
    model = replace(loading, draft="off").load(name)
    t = model.transformer
    check_cases(t.kernels, loading, err=True)  # speed counts only if the result is right

    prefill = f"prefill, {tokens} tokens"
    runs = {prefill: partial(speed.prefill, model, tokens)}
    costs = {prefill: roofline.prefill_cost(t, tokens)}
    for count, work in (1, "decode, 1 stream"), (streams, f"decode, {streams} streams"):
        runs[work] = partial(speed.decode, model, steps, count, DEPTH)
        costs[work] = roofline.decode_cost(t, count, DEPTH + steps // 2)
    runs["memory"] = partial(roofline.bandwidth, t.threads)  # the ceilings drift too, so each round measures them
    runs["arithmetic"] = partial(roofline.arithmetic, t.weights.format, t.threads)
    figures = timing.interleave(runs, rounds)
    bandwidth = median(figures["memory"])
    arithmetic = median(figures["arithmetic"])
    ceilings = {
        work: {"memory": bandwidth / cost.nbytes, "arithmetic": arithmetic / cost.operations}
        for work, cost in costs.items()
    }

    if as_json:
        setup = {"model": model.name, "precision": t.precision, "threads": t.threads, "kernels": t.kernels.describe()}
        sizes = {"weight_bytes": t.weight_bytes, "bandwidth": bandwidth, "arithmetic": arithmetic}
        rows = [{"work": work, "rates": figures[work], "ceilings": ceilings[work]} for work in costs]
        echo(json.dumps({**setup, **sizes, "rows": rows}, indent=2))
        return
    echo_setup(model)
    echo(f"memory: {bandwidth / 1e9:.1f} GB/s; arithmetic: {arithmetic / 1e9:,.0f} GOP/s\n")
    headers = ["tokens a second", "median", "range", "memory allows", "arithmetic allows", "reached"]
    echo_table(headers, ([work, *cells(figures[work], ceilings[work])] for work in costs), left=headers[:1])


def cells(rates: list[float], ceilings: dict[str, float]) -> list[str]:
    rate = median(rates)
    spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
    allowed = [f"{ceiling:,.0f}" for ceiling in ceilings.values()]
    bound = min(ceilings, key=lambda name: ceilings[name])
    return [f"{rate:,.1f}", spread, *allowed, f"{rate / ceilings[bound]:.0%} of {bound}"]
