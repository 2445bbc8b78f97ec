"""`metalchat-ref kernels`: list the ops, or check a kernel of your own, try it in a model, and time it."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from statistics import median
from typing import TYPE_CHECKING

import click

from metalchat_ref.cli.options import ModelArgs, choose_kernels, loading_options, model_option
from metalchat_ref.cli.tables import echo_table
from metalchat_ref.cli.terminal import echo
from metalchat_ref.errors import InputError

if TYPE_CHECKING:
    from metalchat_ref.generation.model import Model
    from metalchat_ref.kernels import Kernels
    from metalchat_ref.model.transformer import Transformer

PREFILL = 128  # tokens
DECODE = 16
PATIENCE = 20  # seconds: a call that would take longer is not made, and a slow model gets fewer rounds


@click.command()
@click.option("--check-only", is_flag=True, help="Stop after the check: time nothing, and load no model.")
@model_option
@loading_options
def kernels(check_only: bool, name: str, loading: ModelArgs) -> None:
    """List the ops; or check, try and time a --kernel of your own."""
    from metalchat_ref.kernels import NUMPY
    from metalchat_ref.workbench.checking import is_lossy

    if loading.draft not in (None, "off"):
        raise InputError("kernels measures one forward pass a token, so it takes no --draft")
    if not loading.kernel:
        if check_only:
            raise InputError("--check-only needs a --kernel to check")
        list_ops()
        return
    ours = choose_kernels(loading.kernels)
    yours = choose_kernels(loading.kernels, loading.kernel)
    check_cases(yours, loading)
    if check_only:
        if hasattr(yours.matmul, "pack"):
            echo('Those matrices had the name "". Without --check-only, each of the model\'s own is checked too.')
        return

    models = {"yours": load_with(yours, name, loading)}
    if "softmax" in yours.replaced:  # it takes attention off its tuned path, so its fair baseline is on that path too
        models["ours, unfused"] = load_with(ours.replace(softmax=ours.softmax), name, loading)
    models["ours"] = load_with(ours, name, loading)
    check_in_model(models["yours"], models["ours"])
    if is_lossy(yours):
        for precision in "q8", "q4":
            if precision != loading.precision:
                models[f"ours, {precision}"] = load_with(ours, name, replace(loading, precision=precision))
        quantised = loading.precision in ("q8", "q4")
        exact = load_with(ours, name, replace(loading, precision="auto")) if quantised else models["ours"]
        compare_formats(models, exact)
    baselines = {"numpy": NUMPY} if ours is NUMPY else {"numpy": NUMPY, "ours": ours}
    for op in yours.replaced:
        time_op(op, {"yours": yours, **baselines}, models["ours"].transformer)
    time_models(models)


def load_with(kernels: "Kernels", name: str, loading: ModelArgs) -> "Model[Transformer]":
    from metalchat_ref.loading import load

    options = replace(loading, kernel=()).keywords()  # or the user's file would run again
    options["kernels"] = kernels
    return load(name, **options)


def list_ops() -> None:
    from metalchat_ref.kernels.sets import NUMPY, OPS, parameters

    for op in OPS:
        echo(f"{op}({', '.join(parameters(op))})\n    {inspect.getdoc(getattr(NUMPY, op))}")
    echo("\nArrays are float32. T new tokens, S cached and new tokens, D width, F MLP width, V vocabulary,")
    echo("H query heads, G key/value heads, Dh head size. Try your own with --kernel OP=FILE.py:NAME.")


@contextmanager
def exit_if_wrong(err: bool = False) -> Iterator[None]:
    from metalchat_ref.workbench.checking import Wrong

    try:
        yield
    except Wrong as wrong:
        echo(str(wrong), err=err)
        raise SystemExit(1) from None


def check_cases(yours: "Kernels", loading: ModelArgs, err: bool = False) -> None:
    from metalchat_ref.workbench.checking import check, is_lossy, weight_error
    from metalchat_ref.workbench.inputs import Inputs
    from metalchat_ref.workbench.specs import SPECS

    precision = "bf16" if loading.precision == "auto" else loading.precision  # the coarsest that auto can mean
    for op, source in yours.describe()["replaced"].items():
        with exit_if_wrong(err):
            worst = check(yours, op, precision, loading.threads)
        echo(f"{op} ({source}) passes all {len(SPECS[op].cases)} cases; its worst error is {worst:.1e}.", err=err)
        if op == "matmul" and is_lossy(yours):
            with exit_if_wrong(err):
                lost = weight_error(yours, Inputs().normal(256, 1024), precision)
            echo(f"That is on the weights that unpack returns, which are {lost:.2%} off random normal ones.", err=err)


def check_in_model(yours: "Model[Transformer]", ours: "Model[Transformer]") -> None:
    from metalchat_ref.workbench.checking import check, is_lossy
    from metalchat_ref.workbench.drift import check_matrices, measure_drift
    from metalchat_ref.workbench.specs import SPECS

    transformer = yours.transformer
    with exit_if_wrong():
        for op in transformer.kernels.replaced:  # a kernel may have a path of its own for the model's shapes
            cases = [sizes for rows in (1, 32) for sizes in SPECS[op].in_model(transformer.config, rows)]
            check(transformer.kernels, op, precision_for(op, transformer), transformer.threads, cases)
        if "matmul" in transformer.kernels.replaced:
            check_matrices(transformer, ours.transformer)
        drift = measure_drift(yours, ours)
    reference = "ours on your unpacked weights" if is_lossy(transformer.kernels) else "ours"
    echo(f"\nIn {yours.name}, the KL divergence from {reference} is at most {drift.divergence:.1e} nats.")
    same = f"{drift.same_best} of {drift.positions} best tokens are the same"
    echo(f"Logits differ from ours by at most {drift.largest:.2g}; {same}.")
    verdict = f"no, they differ by up to {drift.batch_dependence:.2g}" if drift.batch_dependence else "yes"
    echo(f"Same bits in one batch as token by token: {verdict}.")
    if "softmax" in transformer.kernels.replaced:
        echo("A custom softmax runs in NumPy's attention, which can change the bits by itself: see docs/kernels.md.")


def compare_formats(models: Mapping[str, "Model[Transformer]"], exact: "Model[Transformer]") -> None:
    from metalchat_ref.workbench.drift import mean_divergence
    from metalchat_ref.workbench.specs import count_weights

    echo(f"\nThe weights, and the mean KL divergence from ours in {exact.transformer.precision} over a short passage")
    table = []
    for label, model in models.items():
        size = model.transformer.weight_bytes / count_weights(model.transformer.config)
        table.append([label, f"{size:.3f}", f"{mean_divergence(model, exact):.4f}"])
    echo_table(["kernels", "bytes a weight", "KL, nats"], table, left=["kernels"])


def precision_for(op: str, transformer: "Transformer") -> str:
    """Under `auto`, the weights may have 32 bits and the cache 16."""
    return transformer.weights.format if op in ("embed", "matmul") else transformer.precision


def time_op(op: str, sets: Mapping[str, "Kernels"], like: "Transformer") -> None:
    """The op on the shapes, precision and threads of `like`. Speed is relative to the last of the sets."""
    from metalchat_ref.kernels import threads
    from metalchat_ref.workbench import timing

    echo(f"\n{op}, for one layer of the model ({like.precision}, threads: {like.threads})")
    precision = precision_for(op, like)
    table = []
    with threads.limit(like.threads):
        workloads = {label: timing.Workload(each, op, like.config, precision) for label, each in sets.items()}
        seconds_a_row = 0.0
        for rows in timing.ROWS:
            if seconds_a_row * rows > PATIENCE:
                echo(f"{rows} rows and more are not timed: at this rate one call would take over {PATIENCE} s.")
                break
            runs = {label: partial(timing.seconds_per_call, each.prepare(rows)) for label, each in workloads.items()}
            seconds = [median(each) for each in timing.interleave(runs, warm_up=False).values()]
            seconds_a_row = max(seconds) / rows
            for (label, workload), took in zip(workloads.items(), seconds, strict=True):
                rates = [f"{amount / took / 1e9:.1f}" for amount in (workload.nbytes(rows), workload.flops(rows))]
                table.append([rows, label, f"{took * 1e3:.3f}", *rates, f"{seconds[-1] / took:.2f}x"])
    echo_table(["rows", "kernel", "ms", "GB/s", "GFLOP/s", "speed"], table, left=["kernel"])


def time_models(models: Mapping[str, "Model[Transformer]"]) -> None:
    from metalchat_ref.workbench import speed, timing

    echo(f"\nThe model, in tokens a second (a prompt of {PREFILL}, then {DECODE} more)")
    table = {label: [label] for label in models}
    for phase in partial(speed.prefill, tokens=PREFILL), partial(speed.decode, steps=DECODE, depth=PREFILL):
        runs = {label: partial(phase, model) for label, model in models.items()}
        rates = {label: median(each) for label, each in timing.interleave(runs, time_limit=PATIENCE).items()}
        for label, rate in rates.items():
            table[label] += [f"{rate:.1f}", f"{rate / rates['ours']:.2f}x"]
    echo_table(["kernels", "prefill", "speed", "decode", "speed"], table.values(), left=["kernels"])
