from typing import Any

import click

from robench.cli import options
from robench.errors import InputError
lazy from robench.api.generation import generate
lazy from robench.evaluation.attack import JudgeInfo
lazy from robench.reporting.formats import printable
lazy from robench.reporting.summary import family_table


@click.command("generate")
@options.any_model
@options.data
@click.option("--generator", metavar="NAME|FILE", help="See `robench list generators`.  [default: standard]")
@click.option(
    "--goal",
    type=click.Choice(["flip", "miss"]),
    help="Change the prediction, or miss the gold label.  [default: miss for standard with --label, else flip]",
)
@options.limit
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--out", metavar="FILE.jsonl", required=True)
@options.compute
def command(settings: dict[str, Any], label_check: bool, as_json: bool, **given: Any) -> None:
    """Edit each row of your data until the model's prediction flips."""
    if not given["data"]:
        raise InputError("Name the data with --data.")
    summary = generate(settings=options.uncrossed(settings, label_check), **given).summary
    if as_json:
        options.print_json(summary)
        return
    click.echo(f"\n{summary['generator']} flipped {summary['flipped']} of {summary['attempted']} rows", nl=False)
    click.echo(f" in {summary['seconds']:.1f} s.")
    if summary["flipped"]:
        click.echo(f"Words changed: {summary['mean_edits']:.2f} a flip. Queries: {summary['mean_queries']:.1f} a row.")
    if summary["flipped"] and summary["judge"]:
        click.echo(
            f"Model-judged valid: {summary['valid']} of them ({summary['valid_share']:.0%}). "
            f"Undecided: {summary['undecided']}. "
            f"Judge: {printable(JudgeInfo(**summary['judge']).title)}."
        )
    if summary["perplexity_ratio"]:
        click.echo(f"Perplexity: {summary['perplexity_ratio']:.2f} times the original's.")
    click.echo("Outcomes: " + ", ".join(f"{name} {count}" for name, count in summary["outcomes"].items()) + ".")
    if summary["flip_rate"] is None and summary["attempted"]:
        click.echo("Too many rows had no candidate within the limits, or ran out of queries: there is no flip rate.")
    if summary["truncated"]:
        click.echo(f"{summary['truncated']} row(s) are longer than the model reads. Only what it reads was edited.")
    for substitute in summary["substitutes"]:
        click.echo(f"Substitute: {substitute}.")
    if summary.get("families"):
        click.echo(f"\n{family_table(summary['families'])}\n")
    advice = "" if summary["keeps_label"] else " They can change the label, so read some before trusting the rate."
    click.echo(f"The edits are in {given['out']}.{advice}")
