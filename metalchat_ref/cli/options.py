"""The options that sub-commands share. Each group reaches a command as one argument: `loading` or `sampling`.

The heavy modules are imported inside functions, here and in each sub-command, so that `--help` is quick.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial, wraps
from typing import TYPE_CHECKING

import click

from metalchat_ref import DEFAULT_MODEL
from metalchat_ref.errors import InputError
from metalchat_ref.usercode import run_file

if TYPE_CHECKING:
    from metalchat_ref.generation.model import Model
    from metalchat_ref.kernels import Kernels
    from metalchat_ref.loading import LoadOptions
    from metalchat_ref.model.weights import Precision

Command = Callable[..., None]


@dataclass(frozen=True)
class ModelArgs:
    """How to load a model, as the command line says it."""

    precision: "Precision" = "auto"
    threads: int | None = None
    kernels: str = "numba"
    kernel: tuple[str, ...] = ()
    context: int | None = None
    draft: str | None = None
    revision: str | None = None

    def keywords(self) -> "LoadOptions":
        """The same, as `load` takes it."""
        return {
            "precision": self.precision,
            "threads": self.threads,
            "kernels": choose_kernels(self.kernels, self.kernel),
            "context": self.context,
            "draft": False if self.draft == "off" else self.draft,
            "revision": self.revision,
        }

    def load(self, name: str) -> "Model":
        from metalchat_ref.loading import load

        return load(name, **self.keywords())


def choose_kernels(name: str, replacements: Iterable[str] = ()) -> "Kernels":
    """The set called `name`, with each "OP=FILE.py:NAME" swapped in."""
    from metalchat_ref.kernels.sets import NUMBA, NUMPY, check_signature

    kernels = {"numba": NUMBA, "numpy": NUMPY}[name]
    run_once = cache(run_file)
    for replacement in replacements:
        parts = re.fullmatch(r"(\w+)=(.+):(\w+)", replacement)
        if not parts:
            raise InputError(f"--kernel takes OP=FILE.py:NAME, not {replacement!r}")
        op, file, function = parts.groups()
        if op in kernels.replaced:
            raise InputError(f"--kernel replaces {op} twice")
        if function not in run_once(file):
            raise InputError(f"{file} defines nothing called {function!r}")
        kernels = kernels.replace(**{op: run_once(file)[function]})
        check_signature(op, getattr(kernels, op))
    return kernels


def group(argument: str, make: Callable[..., object], **options: Callable) -> Callable[[Command], Command]:
    """Several click options as one decorator. The command gets `make` of those that are set, as `argument`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gather(**arguments: object) -> None:
            values = {name: arguments.pop(name) for name in options}
            given = {name: value for name, value in values.items() if value not in (None, ())}
            command(**arguments, **{argument: make(**given)})

        for option in reversed(options.values()):
            option(gather)
        return gather

    return decorate


def only_once(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> str | None:
    """click would keep the last of several, and someone who meant to compare them would not know."""
    if len(set(values)) > 1:
        raise click.BadParameter("it is given more than once, and this command takes one")
    return values[0] if values else None


model_option = click.option(
    "--model",
    "name",
    default=[DEFAULT_MODEL],
    show_default=True,
    multiple=True,
    callback=only_once,
    help="A Hub name or a folder.",
)
raw_option = click.option("--raw", is_flag=True, help="Continue the text as it is, without the chat template.")

precision_option = partial(
    click.option,
    "--precision",
    type=click.Choice(["auto", "bf16", "f32", "q8", "q4"]),
    multiple=True,
    help="auto, the default, keeps the checkpoint's weights; f32 is exact; q8 and q4 quantise.",
)

# The precision is apart, since `solve` takes several.
loading_group = partial(
    group,
    "loading",
    ModelArgs,
    threads=click.option("--threads", type=click.IntRange(1), help="Default: the CPUs that this process may use."),
    kernels=click.option("--kernels", type=click.Choice(["numba", "numpy"]), help="Tuned, or the definitions."),
    kernel=click.option("--kernel", multiple=True, metavar="OP=FILE.py:NAME", help="Replace one op with your own."),
    context=click.option("--context", type=click.IntRange(1), help="Most tokens in a sequence. Default: the model's."),
    draft=click.option("--draft", metavar="lookup|off|MODEL", help="How to guess tokens ahead. Default: lookup."),
    revision=click.option("--revision", help="A branch, tag or commit of a Hub model. Default: main."),
)
loading_options = loading_group(precision=precision_option(callback=only_once))

sampling_options = group(
    "sampling",
    dict,
    temperature=click.option("--temperature", type=click.FloatRange(0), help="Default: 0, the most probable token."),
    top_p=click.option("--top-p", type=click.FloatRange(0, 1), help="Keep the best tokens up to this mass."),
    top_k=click.option("--top-k", type=click.IntRange(0), help="Keep this many of the best tokens."),
    min_p=click.option("--min-p", type=click.FloatRange(0, 1), help="Keep tokens this probable, relative to the best."),
    repetition_penalty=click.option("--repetition-penalty", type=float, help="Above 1, repeats become less likely."),
    seed=click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same text."),
    max_tokens=click.option(
        "--max-tokens", type=click.IntRange(1), default=512, show_default=True, help="The longest reply."
    ),
    stop=click.option("--stop", multiple=True, metavar="TEXT", help="End the reply before this text. Repeatable."),
    thinking=click.option("--thinking/--no-thinking", default=None, help="For a model that can think first."),
)
