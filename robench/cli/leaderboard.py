from pathlib import Path

import click

from robench.cli import options
lazy from robench.records.folder import read_records
lazy from robench.reporting import leaderboard
lazy from robench.reporting.exports import export
lazy from robench.reporting.frame import Frame
lazy from robench.reporting.tables import tables

PATH = click.Path(path_type=Path)


@click.command("leaderboard")
@options.results
@click.option("--out", type=PATH, metavar="DIR", help="Where README.md and its plots go.  [default: --results]")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if they differ from the records.")
@click.option(
    "--export", "exports", type=PATH, multiple=True, metavar="FILE", help="Write a .csv, .json or .tex file instead."
)
@options.plugin
def command(results: Path | None, out: Path | None, check: bool, exports: tuple[Path, ...]) -> None:
    """Build the Markdown leaderboard from records."""
    if exports and (check or out):
        raise click.UsageError("--export goes with neither --check nor --out.")
    results = results or Path("leaderboard" if Path("leaderboard").is_dir() else "results")
    records = read_records(results)
    frames = [Frame(table) for table in tables(records)] if exports else []
    for path in exports:
        export(frames, path)
        click.echo(f"Wrote {path}")
    if check:
        click.echo(f"{leaderboard.check(records, out or results)} agrees with its {len(records)} records.")
    elif not exports:
        page = leaderboard.write(records, out or results)
        click.echo("\n\n".join([*map(leaderboard.for_terminal, tables(records)), f"Leaderboard: {page}"]))
