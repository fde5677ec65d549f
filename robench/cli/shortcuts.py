from typing import Any

import click

from robench.cli import options
lazy from robench.api.diagnosis import shortcuts

COUNT = click.IntRange(min=1)


@click.command("shortcuts")
@options.model
@options.data
@click.option("--limit", type=COUNT, default=50_000, show_default=True, help="Count words in a draw of this many rows.")
@click.option("--explain", type=COUNT, default=200, show_default=True, help="Explain the model on this many of them.")
@click.option("--top", type=COUNT, default=10, show_default=True, help="Words to show for each label.")
@options.compute
def command(settings: dict[str, Any], label_check: bool, as_json: bool, **given: Any) -> None:
    """Find words and fields that give the label away, and see whether your model leans on them."""
    result = shortcuts(settings=options.uncrossed(settings, label_check), **given)
    if as_json:
        options.print_json(result.summary)
    else:
        click.echo(f"\n{result}")
