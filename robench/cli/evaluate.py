from typing import Any

import click

from robench.cli import options
lazy from robench.api.evaluation import evaluate
lazy from robench.reporting.gates import enforce, parse_gates


@click.command("evaluate")
@options.any_model
@click.option("--suite", metavar="NAME|FILE", help="Give all of a suite's metrics, in place of --data.")
@options.preset
@options.comma_list("--only", help="Accuracy on these sets of the suite alone.")
@options.data
@options.limit
@options.comma_list("--attack", help="`standard` gives robust accuracy. See `robench list generators` for others.")
@click.option("--slice", "slices", multiple=True, metavar="COLUMN", help="Show accuracy for each value.")
@options.watch
@options.gates
@click.option("--out", metavar="DIR", default="results", show_default=True, help="For the record.")
@options.compute
def command(
    fail_under: dict[str, str],
    fail_over: dict[str, str],
    settings: dict[str, Any],
    label_check: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Measure one model, on a suite or on your data, without training."""
    gates = parse_gates(fail_under, fail_over)
    result = evaluate(settings=options.uncrossed(settings, label_check), **given)
    if as_json:
        options.print_json({**result.summary, "record": result.path})
    else:
        click.echo(f"\n{result}\nRecord: {result.path}")
    enforce(gates, result.summary)
