import shlex
from typing import Any

import click

from robench.cli import options
lazy from robench.api.scaffolding import init


@click.command("init")
@options.model
@options.data
@options.once("--train", metavar="FILE", help="In place of --data, which is split three ways.")
@options.once("--validation", metavar="FILE", help="Without it, a part of the train file is held out.")
@click.option("--test", multiple=True, metavar="FILE", help="The first is in domain, any others out of domain.")
@click.option("--language", default="en", show_default=True)
@click.option("--name", help="The suite's name.  [default: that of the data]")
@click.option("--out", metavar="FILE.yaml", default="suite.yaml", show_default=True)
@click.option("--force", is_flag=True, help="Replace a suite file of that name.")
def command(**given: Any) -> None:
    """Write a suite file for your model and data."""
    path = init(**given)
    click.echo(f"Wrote {path}. Next: robench run --suite {shlex.quote(str(path))}")
