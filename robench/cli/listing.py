from typing import Any

import click

from robench.cli import options
lazy from robench import registry
lazy from robench.config.base import read_yaml, shipped

KINDS = (
    "samplers",
    "generators",
    "perturbations",
    "trainers",
    "defences",
    "explainers",
    "judges",
    "metrics",
    "backends",
    "suites",
    "baselines",
)
PARTS = ("searches", "proposers", "constraints", "measurements", "signals", "derivations")


def _entries(kind: str) -> list[dict[str, Any]]:
    if kind in ("suites", "baselines"):
        return [{"name": name, "summary": read_yaml(path)["summary"]} for name, path in shipped(kind).items()]
    return [
        {"name": name, "summary": component.summary, "parameters": component.defaults}
        | ({"needs": list(component.traits.needs)} if kind == "trainers" else {})
        | (component.traits.model_dump(include={"kind", "english", "held_out"}) if kind == "perturbations" else {})
        for name, component in getattr(registry, kind).all().items()
        if component.traits.listed
    ]


@click.command("list")
@click.argument("kind", type=click.Choice([*KINDS, *PARTS]), required=False)
@options.plugin
@options.as_json
def command(kind: str | None, as_json: bool) -> None:
    """List components, suites and baselines."""
    entries = {name: _entries(name) for name in ([kind] if kind else KINDS)}
    if as_json:
        options.print_json(entries[kind] if kind else entries)
        return
    formatter = click.HelpFormatter(max_width=120)
    for name, listed in entries.items():
        with formatter.section(name.capitalize()):
            formatter.write_dl([(entry["name"], _described(entry, bool(kind))) for entry in listed] or [("none", "")])
    click.echo(formatter.getvalue(), nl=False)


def _described(entry: dict[str, Any], with_parameters: bool) -> str:
    parts, needs = [entry["summary"]], entry.get("needs", ["sample", "edits"])
    if unused := [axis for axis, need in (("sampler", "sample"), ("generator", "edits")) if need not in needs]:
        parts.append(f"Takes no {' or '.join(unused)}.")
    remarks = {"english": "English only.", "held_out": "Held out of training."}
    parts += [remark for trait, remark in remarks.items() if entry.get(trait)]
    if with_parameters and entry.get("parameters"):
        parts.append(f"[{', '.join(f'{name}={value}' for name, value in entry['parameters'].items())}]")
    return " ".join(parts)
