import click
lazy from tabulate import tabulate

from robench.cli import options
lazy from robench.engine.store import SECTIONS, Store, size_of

DAY = 24 * 3600


@click.command("cache")
@click.argument("action", type=click.Choice(["show", "prune"]), default="show")
@click.option("--all", "everything", is_flag=True, help="Prune results, base models and downloads too.")
@click.option(
    "--older-than", type=click.FloatRange(min=0), default=0, metavar="DAYS", help="Prune only what is unused."
)
@options.as_json
def command(action: str, everything: bool, older_than: float, as_json: bool) -> None:
    """Show what the store holds, or prune it.

    `prune` removes trained checkpoints and copies of what was passed in memory, and keeps what was measured on them.
    `export` trains a checkpoint again if needed.
    """
    if action == "show" and (everything or older_than):
        raise click.UsageError("--all and --older-than go with `robench cache prune`.")
    store = Store()
    pruned = [] if action == "show" else list(SECTIONS) if everything else ["checkpoints", "models", "frames"]
    freed = sum(store.prune(section, unused_for_seconds=older_than * DAY) for section in pruned)
    held = {
        section: {"entries": len(entries), "bytes": sum(map(size_of, entries))}
        for section in SECTIONS
        for entries in [store.entries(section)]
    }
    if as_json:
        options.print_json({"path": store.root, "sections": held, "freed_bytes": freed})
        return
    rows = [[SECTIONS[section], each["entries"], each["bytes"] / 1e6] for section, each in held.items()]
    click.echo(f"Store: {store.root}\n\n{tabulate(rows, ['Holds', 'Entries', 'MB'], floatfmt=',.1f')}")
    if pruned:
        click.echo(f"\nFreed {freed / 1e6:,.1f} MB.")
