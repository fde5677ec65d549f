from typing import Any

import click

from robench.cli import options
from robench.errors import CheckFailed
lazy from robench.api.hardening import harden


@click.command("harden")
@options.model
@options.once(
    "--train", metavar="FILE", help="Labelled rows. Validation rows, and without --test test rows, are cut from it."
)
@options.once("--validation", metavar="FILE", help="For choosing the strength.")
@click.option(
    "--test", multiple=True, metavar="FILE", help="Rows that the model has never seen. The first is attacked."
)
@options.data
@click.option("--to", metavar="DIR", required=True, help="A new or empty folder.")
@click.option("--minutes", type=float, default=15, show_default=True, help="About how long it may take.")
@click.option("--max-loss", type=float, default=0.01, show_default=True, help="Of accuracy, as a share of 1.")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--language", default="en", show_default=True)
@options.compute
def command(settings: dict[str, Any], label_check: bool, as_json: bool, **given: Any) -> None:
    """Make a model more robust, and show by how much. Exits with 1, and writes none, if it is no better."""
    result = harden(settings=options.uncrossed(settings, label_check), **given)
    if as_json:
        options.print_json(result.summary)
    else:
        click.echo(f"\n{result}")
    if not result.path:
        raise CheckFailed("No model was written.")
