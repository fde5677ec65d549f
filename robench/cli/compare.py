from typing import Any

import click

from robench.cli import options
lazy from robench.api.comparing import compare


@click.command("compare")
@click.argument("a")
@click.argument("b")
@options.one_table
@click.option("--fail-if-worse", is_flag=True, help="Exit with 1 unless the rows show that B is nowhere worse.")
@click.option("--max-loss", type=float, default=0.1, show_default=True, help="The loss that the gate must rule out.")
@options.plugin
@options.as_json
def command(fail_if_worse: bool, max_loss: float, as_json: bool, **given: Any) -> None:
    """Say whether B is better or worse than A on each set.

    Each is a method's name, the folder or name of a model that was evaluated, or the path of a record.
    """
    result = compare(**given)
    if as_json:
        options.print_json(result.summary)
    else:
        click.echo(result)
    if fail_if_worse:
        result.require_no_worse(max_loss)
