"""`metalchat-ref prompt`: one reply, streamed."""

from typing import Any

import click

from metalchat_ref import cli
from metalchat_ref.errors import InputError

ENDINGS = {"length": "--max-tokens", "context": "the end of the context"}


@click.command()
@click.argument("text", required=False)
@click.option("--system", help="A system message.")
@click.option("--raw", is_flag=True, help="Continue the text as it is, without the chat template.")
@cli.model_option
@cli.loading_options
@cli.sampling_options
def prompt(text: str | None, system: str | None, raw: bool, **arguments: Any) -> None:
    """Stream one reply to TEXT, or to standard input."""
    if raw and system:
        raise InputError("--raw has no chat template, and so no place for --system")
    text = cli.text_or_input(text)
    if not text.strip():
        raise InputError("the prompt is empty")
    sampling = cli.take_sampling(arguments)
    model = cli.load_model(**arguments)
    messages = [{"role": "system", "content": system}] if system else []
    if not (raw or model.template):
        raise InputError(f"{model.name} has no chat template: use --raw")
    request = model.submit(text if raw else [*messages, {"role": "user", "content": text}], **sampling)
    for piece in model.follow(request):
        click.echo(cli.printable(piece), nl=False)
    click.echo()
    if ending := ENDINGS.get(request.result().finish_reason):
        click.echo(f"The reply was cut short by {ending}.", err=True)
