from typing import Any

import click

from robench.cli import options
from robench.errors import InputError
lazy from robench.api.running import run
lazy from robench.reporting.formats import terminal_table


@click.command("run")
@click.option("--suite", metavar="NAME|FILE", default="demo", show_default=True)
@options.preset
@options.model
@options.comma_list("--baseline", help="Named methods, or YAML files of them.")
@options.comma_list("--sampler")
@options.comma_list("--generator", help="Names, or YAML files of recipes.")
@options.comma_list("--trainer")
@options.comma_list("--seeds", default=["0"], help="Each method runs once for each.  [default: 0]")
@click.option("--no-controls", is_flag=True, help="Add neither the untrained model nor each method's control.")
@click.option("--validation-only", is_flag=True, help="Measure on validation rows alone, to choose settings.")
@click.option("--only-missing", is_flag=True, help="Skip runs whose record is in the output folder.")
@click.option("--out", metavar="DIR", default="results", show_default=True, help="For records and the leaderboard.")
@click.option("--dry-run", is_flag=True, help="Check everything, and print the plan and what is stored.")
@click.option("--workers", type=int, metavar="N", help="Run on this many processes here, each with one GPU if any.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster that shares the store.")
@options.compute
def command(
    seeds: list[str], settings: dict[str, Any], no_controls: bool, label_check: bool, as_json: bool, **given: Any
) -> None:
    """Run methods on a suite and write the leaderboard. Comma lists are crossed."""
    if not seeds or not all(seed.isdecimal() for seed in seeds):
        raise InputError("--seeds takes whole numbers, as in 0,1,2.")
    settings |= {} if label_check else {"check_labels": [False]}
    results = run(seeds=list(map(int, seeds)), settings=settings, controls=not no_controls, **given)
    if as_json:
        extra = (
            {"plan": results.plan, "seconds": results.seconds}
            if given["dry_run"]
            else {"leaderboard": results.leaderboard}
        )
        options.print_json({"records": results.paths, **extra, "computed": results.computed})
    elif given["dry_run"]:
        rows = [[str(each["stage"]), f"{each['stored']} of {each['shards']}"] for each in results.plan]
        stored = sum(each["stored"] == each["shards"] for each in results.plan)
        click.echo(terminal_table([["Stage", "Shards stored"], *rows]))
        click.echo(f"\n{len(results.paths)} runs in {len(rows)} stages, of which {stored} are stored.")
        if results.seconds:
            click.echo(f"The rest would take roughly {max(round(results.seconds / 60), 1):,} min here.")
    else:
        click.echo(f"\n{results}\n\nRates are in percent, with 95% intervals.\nLeaderboard: {results.leaderboard}")
