"""The command: for each model and precision, one stage, on which the chosen rows are measured and saved."""

import platform
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import click
from cpuinfo import get_cpu_info

from bench.peers import page, results, shapes
from bench.peers.checkpoint import Checkpoint
from bench.peers.llama_cpp import FLAGS
from bench.peers.process import Unmeasured
from bench.peers.rows import ALL, ROWS
from bench.peers.stage import Options, Stage
from metalchat_ref import DEFAULT_MODEL
from metalchat_ref.errors import InputError, printable

ROOT = Path(__file__).parents[2]
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
PROGRAMS = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
PEERS = ["llama.cpp", "ik_llama.cpp", "OpenVINO", "transformers", "lm_eval"]
MODELS = [DEFAULT_MODEL, "HuggingFaceTB/SmolLM2-1.7B-Instruct"]


@click.command(context_settings={"show_default": True})
@click.argument("rows", nargs=-1, type=click.Choice(list(ROWS)), metavar="[ROW]...")
@click.option("--model", multiple=True, default=MODELS, help="A Hub name or a folder; repeatable.")
@click.option("--precision", multiple=True, default=ALL, type=click.Choice(ALL), help="Repeatable.")
@click.option("--threads", type=click.IntRange(1), default=2, help="For every contestant.")
@click.option("--kernel", multiple=True, metavar="OP=FILE.py:NAME", help="Replace one op with your own.")
@click.option("--draft", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="The draft model.")
@click.option("--baseline", type=PROGRAMS, help="Another checkout of this project, to race against.")
@click.option("--llama-cpp", type=PROGRAMS, envvar="LLAMA_CPP", help="The folder of its programs. Default: PATH.")
@click.option("--llama-cpp-avx2", type=PROGRAMS, envvar="LLAMA_CPP_AVX2", help="The same, built for AVX2 only.")
@click.option("--ik-llama-cpp", type=PROGRAMS, envvar="IK_LLAMA_CPP", help="The folder of that fork's programs.")
@click.option("--llama-cpp-flags", type=(click.Choice(list(FLAGS)), str), multiple=True, help="Settings for a work.")
@click.option("--without", type=click.Choice(PEERS), multiple=True, help="Leave a peer out; repeatable.")
@click.option("--data", type=FOLDER, default="../shared/data", help="Public data: see docs/performance.md.")
@click.option("--cache", type=FOLDER, default=Path.home() / ".cache/metalchat_ref/peers", help="For conversions.")
@click.option("--out", type=FOLDER, help="For performance.json, .md and .svg. Default: docs; build with --smoke.")
@click.option("--questions", type=click.IntRange(1), default=4, help="Of each of Spec-Bench's kinds; it has 40.")
@click.option("--sample", type=click.IntRange(1), default=500, help="Rows of each set, for the accuracy.")
@click.option("--rounds", type=click.IntRange(1), default=5, help="The most rounds for one comparison.")
@click.option("--seconds", type=click.FloatRange(0), default=30, help="No new round that would end later than this.")
@click.option("--smoke", is_flag=True, help="Tiny sizes and one round, to see that everything runs.")
@click.option("--redraw", is_flag=True, help="Measure nothing: make the page and the chart from the JSON.")
def main(rows: tuple, model: tuple, precision: tuple, out: Path | None, redraw: bool, **given: Any) -> None:
    """Measure the ROWs, or all of them, beside llama.cpp and the other peers."""
    options = Options(**given)
    options.rounds = 1 if options.smoke else options.rounds
    file = (out or ROOT / ("build" if options.smoke else "docs")) / "performance.json"
    try:
        results.read(file)  # a file that cannot take results is refused before any are measured
        for stage, chosen in [] if redraw else stages(rows or tuple(ROWS), model, precision, options):
            with closing(stage):
                stage.contestant("ours")  # if our model cannot be loaded or is wrong, the run ends here
                for row in chosen:
                    measure(row, stage, file)
        page.write(file)
    except (InputError, OSError, Unmeasured) as error:
        raise click.UsageError(printable(str(error))) from None


def stages(rows: tuple, names: tuple, precisions: tuple, options: Options) -> Iterator[tuple[Stage, list[str]]]:
    scopes = [{"each"} for _ in names]
    scopes[0].add("first")
    scopes[-1].add("last")
    for name, scope in [*zip(names, scopes, strict=True), *((shape, {"shapes"}) for shape in shapes.CONFIGS)]:
        for precision in precisions:
            if chosen := [row for row in rows if ROWS[row].models in scope and precision in ROWS[row].precisions]:
                trained = "shapes" not in scope
                source = name if trained else str(shapes.folder(name, options.cache))
                yield Stage(Checkpoint(source, options.cache), precision, options, trained), chosen


def measure(row: str, stage: Stage, file: Path) -> None:
    start = perf_counter()
    try:
        found = list(ROWS[row].measure(stage))
    except Unmeasured as reason:
        found = [stage.result("", "", note=str(reason))]
    except InputError as reason:  # such as a context that is shorter than the row's prompt
        found = [stage.result("", "", note=f"failed: {reason}")]
    for result in found:
        result.row, result.machine, result.date = row, machine(stage.options.threads), date.today().isoformat()
        results.merge(file, result)
        words = [result.model, result.precision, result.part, page.figure(result.ours), result.peer, page.cell(result)]
        click.echo(printable(f"{row} ({perf_counter() - start:.0f} s): " + " | ".join(filter(None, words))))
    page.write(file)


@cache
def machine(threads: int) -> str:
    cpu = get_cpu_info()
    kind = f" (family {cpu['family']})" if "family" in cpu else ""
    return f"{cpu.get('brand_raw', platform.machine())}{kind}, {platform.system()}, {threads} threads"


if __name__ == "__main__":
    main()
