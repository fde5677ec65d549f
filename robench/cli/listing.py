from typing import Any

import click

from robench.cli import options

KINDS = ("samplers", "generators", "trainers", "explainers", "judges", "metrics", "suites", "baselines")
RECIPE_PARTS = ("searches", "proposers", "constraints")


def _entries(kind: str) -> list[dict[str, Any]]:
    from robench import registry
    from robench.config.base import read_yaml, shipped

    if kind in ("suites", "baselines"):
        return [{"name": name, "summary": read_yaml(path)["summary"]} for name, path in shipped(kind).items()]
    return [
        {"name": name, "summary": component.summary, "parameters": component.defaults}
        | ({"needs": component.traits.get("needs", ["sample", "edits"])} if kind == "trainers" else {})
        for name, component in getattr(registry, kind).all().items()
        if component.traits.get("listed", True)
    ]


@click.command("list")
@click.argument("kind", type=click.Choice([*KINDS, *RECIPE_PARTS]), required=False)
@options.plugin
@options.as_json
def command(kind: str | None, as_json: bool) -> None:
    """List components, suites and baselines."""
    found = {each: _entries(each) for each in ([kind] if kind else KINDS)}
    if as_json:
        options.print_json(found[kind] if kind else found)
        return
    formatter = click.HelpFormatter(max_width=120)
    for each, entries in found.items():
        with formatter.section(each.capitalize()):
            formatter.write_dl([(entry["name"], _described(entry, with_parameters=bool(kind))) for entry in entries])
    click.echo(formatter.getvalue(), nl=False)


def _described(entry: dict[str, Any], with_parameters: bool) -> str:
    defaults = ", ".join(f"{name}={value}" for name, value in entry.get("parameters", {}).items())
    unused = [
        axis for axis, need in (("sampler", "sample"), ("generator", "edits")) if need not in entry.get("needs", [need])
    ]
    return (
        entry["summary"]
        + f" Takes no {' or '.join(unused)}." * bool(unused)
        + f" [{defaults}]" * bool(defaults and with_parameters)
    )
