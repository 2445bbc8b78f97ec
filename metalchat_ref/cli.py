"""The `metalchat-ref` command, and the options that its sub-commands share.

Each package registers its own sub-commands in setup.cfg. A `command.py` imports the heavy modules inside its
function, so that `--help` is quick. Read `generation/command.py` for the smallest one.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from importlib.metadata import entry_points
from io import TextIOWrapper
from typing import TYPE_CHECKING, Any, cast

import click

from metalchat_ref.errors import InputError, printable

if TYPE_CHECKING:
    from metalchat_ref.generation.model import Model

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
CUT_BY = {"length": "--max-tokens", "context": "the end of the context"}  # by finish reason


def echo(text: str = "", **style: Any) -> None:
    click.secho(printable(text), **style)


def input_lines() -> Iterator[str]:
    """Standard input as UTF-8 whatever the locale, without a byte order mark or line ends."""
    cast(TextIOWrapper, sys.stdin).reconfigure(encoding="utf-8-sig", errors="strict", newline=None)
    try:
        yield from (line.removesuffix("\n") for line in sys.stdin)
    except UnicodeDecodeError as error:
        raise InputError(f"standard input is not UTF-8 text: {error}") from None


def read_prompt(text: str | None) -> str:
    """A command's argument or, without one, all of standard input."""
    if text is None and sys.stdin.isatty():
        echo("Type the text, then Ctrl-D on a line of its own (Ctrl-Z and Enter on Windows).", err=True)
    text = "\n".join(input_lines()) if text is None else text
    if not text.strip():
        raise InputError("the prompt is empty")
    return text


class Commands(click.Group):
    """Finds sub-commands among the entry points, and turns refused input into one message and exit code 2."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(entry_points(group="metalchat_ref.commands").names)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return next((entry.load() for entry in entry_points(group="metalchat_ref.commands", name=name)), None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except click.UsageError as error:
            raise click.UsageError(printable(error.format_message()), error.ctx) from None
        except (InputError, OSError) as error:
            echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            echo("\nAborted!", err=True)
            ctx.exit(130)  # as shells report it; click's own code, 1, means here that a check or a sample failed


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="metalchat_ref")
def main() -> None:
    """Run, evaluate and take apart language models on a CPU."""
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # not every encoding holds every reply
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {printable(str(message))}\n"


def options(*decorators: Callable) -> Callable:
    """Several click options as one decorator."""

    def decorate(command: Callable) -> Callable:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


model_option = click.option("--model", default=DEFAULT_MODEL, show_default=True, help="A Hub name or a folder.")
raw_option = click.option("--raw", is_flag=True, help="Continue the text as it is, without the chat template.")

loading_options = options(
    click.option(
        "--precision",
        type=click.Choice(["auto", "f32", "q8", "q4"]),
        default="auto",
        help="auto keeps the checkpoint's weights; f32 is exact; q8 and q4 quantise them.",
    ),
    click.option("--threads", type=click.IntRange(1), help="Default: the CPUs that this process may use."),
    click.option("--kernels", type=click.Choice(["numba", "numpy"]), default="numba", help="Tuned, or definitions."),
    click.option("--kernel", multiple=True, metavar="OP=FILE.py:NAME", help="Replace one op with your own."),
    click.option("--context", type=click.IntRange(1), help="Most tokens in a sequence. Default: the model's."),
    click.option("--draft", metavar="lookup|MODEL", help="Guess tokens ahead: the same text, sooner."),
)

sampling_options = options(
    click.option("--temperature", type=click.FloatRange(0), help="Default: 0, the most probable token."),
    click.option("--top-p", type=click.FloatRange(0, 1), default=1.0, help="Keep the best tokens up to this mass."),
    click.option("--seed", type=int, default=0, show_default=True, help="The same seed gives the same text."),
    click.option("--max-tokens", type=click.IntRange(1), default=512, show_default=True, help="The longest reply."),
)


def take_sampling(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove the `sampling_options` from a command's arguments; return those that are set, for `generate`."""
    taken = {name: arguments.pop(name) for name in ("temperature", "top_p", "seed", "max_tokens")}
    return {name: value for name, value in taken.items() if value is not None}


def load_model(model: str, kernels: str, kernel: tuple[str, ...], **arguments: Any) -> "Model":
    """The model that `model_option` and the `loading_options` describe."""
    from metalchat_ref.kernels.custom import choose
    from metalchat_ref.loading import load

    return load(model, kernels=choose(kernels, kernel), **arguments)
