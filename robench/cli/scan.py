from typing import Any

import click

from robench.cli import options
lazy from robench.api.scanning import scan
lazy from robench.reporting.gates import enforce, parse_gates


@click.command("scan")
@click.argument("data")
@options.any_model
@options.columns
@options.watch
@click.option("--out", metavar="FILE.html", default="scan.html", show_default=True)
@click.option("--save-failures", metavar="FILE.jsonl", help="Add them to a file that `evaluate --data` replays.")
@click.option("--limit", type=click.IntRange(min=1), default=5000, show_default=True, help="The most rows to read.")
@click.option("--attacked-rows", type=click.IntRange(min=1), default=250, show_default=True, help="Of those, to edit.")
@click.option("--examples", type=click.IntRange(min=0), default=3, show_default=True, help="0 shows no text.")
@click.option("--sampler", default="entropy", show_default=True, help="Picks the rows most worth labelling.")
@options.gates
@options.compute
def command(
    fail_under: dict[str, str],
    fail_over: dict[str, str],
    settings: dict[str, Any],
    label_check: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Find what breaks a model on DATA, and write one page about it.

    The columns called text and label are read, unless you name others. Labels are optional.
    """
    gates = parse_gates(fail_under, fail_over)
    result = scan(settings=options.uncrossed(settings, label_check), **given)
    if as_json:
        options.print_json(result.summary)
    else:
        click.echo(f"\n{result}")
    enforce(gates, result.summary)
