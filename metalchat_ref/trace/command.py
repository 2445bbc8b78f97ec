"""`metalchat-ref trace`: one prompt, from its template to its reply, with all that happens between."""

from typing import Any

import click

from metalchat_ref import cli
from metalchat_ref.errors import InputError


@click.command(context_settings={"default_map": {"max_tokens": 16}})
@click.argument("text", required=False)
@cli.raw_option
@click.option("--layer", type=click.IntRange(0), default=0, show_default=True, help="The layer whose ops are listed.")
@click.option("--html", type=click.Path(dir_okay=False), help="Also write a page of attention maps and guesses.")
@cli.model_option
@cli.loading_options
@cli.sampling_options
def trace(text: str | None, raw: bool, layer: int, html: str | None, **arguments: Any) -> None:
    """Follow TEXT, or standard input, through the model."""
    from metalchat_ref.kernels.custom import choose
    from metalchat_ref.loading import load
    from metalchat_ref.trace import Trace, first_departure, write_page
    from metalchat_ref.trace.text import lines

    if arguments["draft"]:
        raise InputError("trace follows one forward pass a token, so it takes no --draft")
    text = cli.read_prompt(text)
    prompt = text if raw else [{"role": "user", "content": text}]
    sampling = cli.take_sampling(arguments)
    name, kernels = arguments.pop("model"), choose(arguments.pop("kernels"), arguments.pop("kernel"))
    if kernels.replaced:
        if departure := first_departure(name, kernels, prompt, **arguments):
            cli.echo(departure)
            raise SystemExit(1)
        cli.echo(f"{', '.join(kernels.replaced)}: as defined in every layer, in prefill and in a step of decode.\n")
    model = load(name, kernels=kernels, **arguments)
    if layer >= (layers := model.transformer.config.num_hidden_layers):
        raise InputError(f"--layer must be from 0 to {layers - 1} for this model, not {layer}")
    recorded = Trace(model, prompt, **sampling)
    cli.echo("\n".join(lines(recorded, layer)))
    if html:
        write_page(recorded, html)
