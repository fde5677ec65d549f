import shlex

import click

from robench.cli import options
lazy from robench.api.reviewing import review


@click.command("review")
@click.argument("file")
@click.option("--out", metavar="FILE.xlsx", help="Write the pairs of FILE, from `generate` or `export`, to this sheet.")
@click.option("--limit", type=click.IntRange(min=1), help="Write a seeded draw of this many pairs.")
@options.as_json
def command(file: str, out: str | None, limit: int | None, as_json: bool) -> None:
    """Let people keep, drop or relabel pairs in a spreadsheet, and compare the judge with them.

    \b
    robench review edits.jsonl --out review.xlsx
    robench review review.xlsx
    robench run --suite suite.yaml --set reviewed=review.xlsx
    """
    result = review(file, out=out, limit=limit)
    if as_json:
        options.print_json(result.summary)
    elif out:
        click.echo(f"Wrote {result.summary['n']} pairs. Under `decision`, say whether the label holds for the edit:")
        click.echo(f"keep, drop, or relabel with a `new label`. Then: robench review {shlex.quote(out)}")
    else:
        click.echo(f"{result}\nTo train on it: robench run --suite SUITE --set {shlex.quote('reviewed=' + file)}")
