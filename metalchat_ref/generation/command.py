"""`metalchat-ref prompt`: one reply, streamed."""

from typing import Any

import click

from metalchat_ref import cli
from metalchat_ref.errors import InputError


@click.command()
@click.argument("text", required=False)
@click.option("--system", help="A system message.")
@cli.raw_option
@cli.model_option
@cli.loading_options
@cli.sampling_options
def prompt(text: str | None, system: str | None, raw: bool, **arguments: Any) -> None:
    """Stream one reply to TEXT, or to standard input."""
    if raw and system:
        raise InputError("--raw has no chat template, and so no place for --system")
    text = cli.read_prompt(text)
    sampling = cli.take_sampling(arguments)
    model = cli.load_model(**arguments)
    messages = [{"role": "system", "content": system}] if system else []
    if not (raw or model.template):
        raise InputError(f"{model.name} has no chat template: use --raw")
    request = model.submit(text if raw else [*messages, {"role": "user", "content": text}], **sampling)
    for piece in model.follow(request):
        cli.echo(piece, nl=False)
    cli.echo()
    if ending := cli.CUT_BY.get(request.result().finish_reason):
        cli.echo(f"The reply was cut short by {ending}.", err=True)
