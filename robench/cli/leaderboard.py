from pathlib import Path

import click

from robench.cli import options


@click.command("leaderboard")
@click.option(
    "--results",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where the records are.  [default: leaderboard if it exists, else results]",
)
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="Where README.md goes.  [default: --results]"
)
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if README.md differs from the records.")
@options.plugin
def command(results: Path | None, out: Path | None, check: bool) -> None:
    """Build the Markdown leaderboard from records."""
    from robench.reporting import leaderboard
    from robench.reporting.standings import tables

    results = results or Path("leaderboard" if Path("leaderboard").is_dir() else "results")
    records = leaderboard.read_records(results)
    if check:
        click.echo(f"{leaderboard.check(records, out or results)} agrees with its {len(records)} records.")
        return
    page = leaderboard.write(records, out or results)
    click.echo("\n\n".join([*map(leaderboard.for_terminal, tables(records)), f"Leaderboard: {page}"]))
