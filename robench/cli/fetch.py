import shlex
from typing import Any

import click

from robench.cli import options
lazy from robench.api.fetching import fetch


@click.command("fetch")
@click.option("--suite", metavar="NAME|FILE", required=True)
@options.preset
@options.comma_list("--generator", help="Also fetch what these need.")
@click.option("--to", metavar="DIR", required=True)
@options.plugin
def command(**given: Any) -> None:
    """Gather a suite's data, models and resources for a machine without internet."""
    variables = fetch(**given)
    click.echo("# Copy the folder to the other machine, and set these there, with its new path:")
    for name, value in variables.items():
        click.echo(f"export {name}={shlex.quote(value)}")
