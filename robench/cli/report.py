from typing import Any

import click

from robench.cli import options
lazy from robench.api.reports import report


@click.command("report")
@options.one_table
@click.option(
    "--cases",
    type=click.IntRange(min=0),
    default=30,
    show_default=True,
    help="Case studies for a method. 0 needs only the records.",
)
@click.option("--method", multiple=True, metavar="NAME", help="Whose cases to show.  [default: the best of each table]")
@click.option("--out", metavar="FILE.html", default="report.html", show_default=True)
@options.device
@options.plugin
def command(**given: Any) -> None:
    """Write one HTML file with plots, tables and case studies."""
    click.echo(f"Report: {report(**given)}")
