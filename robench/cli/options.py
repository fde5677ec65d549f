"""Options that several commands share."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from robench.errors import InputError
lazy from robench.config.base import parse_yaml
lazy from robench.registry import load_plugin

Decorator = Callable[[Any], Any]


def _together(*decorators: Decorator) -> Decorator:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _split(values: tuple[str, ...]) -> list[str]:
    return [item.strip() for value in values for item in value.split(",") if item.strip()]


def comma_list(*names: str, **attributes: Any) -> Decorator:
    return click.option(*names, multiple=True, metavar="A,B", callback=lambda _, __, given: _split(given), **attributes)


def _pair(text: str, option: click.Parameter) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{option.opts[0]} takes {option.metavar}, but got {text!r}.")
    return key.strip(), value.strip()


def _mapping(pairs: list[tuple[str, Any]], option: click.Parameter) -> dict[str, Any]:
    keys = [key for key, _ in pairs]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise InputError(f"{option.opts[0]} names {twice!r} twice.")
    return dict(pairs)


def pair_list(name: str, metavar: str, text: str) -> Decorator:
    def pairs(text: str, option: click.Parameter) -> list[tuple[str, str]]:
        with suppress(ValueError, AttributeError):
            return [(key, "" if value is None else str(value)) for key, value in json.loads(text).items()]
        # A comma ends a value, and so one in a key is part of it.
        items = re.findall(r"[^=]*=[^,]*,*|[^=]*[^=\s][^=]*", text) or [text]
        return [_pair(item.rstrip(","), option) for item in items]

    def parse(_: Any, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
        return _mapping([pair for text in given for pair in pairs(text, option)], option)

    return click.option(name, multiple=True, metavar=metavar, callback=parse, help=text)


def _settings(_: Any, option: click.Parameter, given: tuple[str, ...]) -> dict[str, list[Any]]:
    """Each key with its comma list. Brackets hold one value that is itself a list or a mapping."""

    def values(text: str) -> list[Any]:
        if text.startswith(("[", "{")):
            return parse_yaml(f"[{text}]", f"--set {text}")
        return [None if item == "null" else item for item in _split((text,))] or [None]

    return _mapping([(key, values(text)) for key, text in (_pair(each, option) for each in given)], option)


def uncrossed(settings: dict[str, list[Any]], check_labels: bool = True) -> dict[str, Any]:
    """For commands that do one job, where a comma list is a list."""
    single = {key: values[0] if len(values) == 1 else values for key, values in settings.items()}
    return single if check_labels else single | {"check_labels": False}


def _load_plugins(_: Any, __: Any, paths: tuple[Path, ...]) -> None:
    for path in paths:
        load_plugin(path.resolve())


def print_json(document: Any) -> None:
    # JSON has no infinity, so the open end of an interval is null.
    finite = json.loads(json.dumps(document, default=str), parse_constant=lambda _: None)
    click.echo(json.dumps(finite, indent=1))


def once(*names: str, **attributes: Any) -> Decorator:
    """An option whose second value would otherwise silently replace the first."""

    def only(_: Any, option: click.Parameter, given: tuple[str, ...]) -> str | None:
        if len(set(given)) > 1:
            raise InputError(f"{option.opts[0]} is given twice, and takes one value.")
        return given[0] if given else None

    return click.option(*names, multiple=True, callback=only, **attributes)


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
preset = click.option("--preset", help="smoke, laptop (the default) or paper.")
limit = click.option("--limit", type=click.IntRange(min=1), help="Use a seeded, stratified draw of this many rows.")
device = click.option("--device", default="auto", show_default=True, help="cpu, cuda, cuda:N or mps.")
plugin = click.option(
    "--plugin",
    multiple=True,
    type=click.Path(path_type=Path),
    callback=_load_plugins,
    expose_value=False,
    help="A Python file that registers components.",
)
results = click.option(
    "--results",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Where the records are.  [default: results or leaderboard]",
)
one_table = _together(
    results,
    click.option("--suite", metavar="NAME", help="Read the records of this suite alone."),
    click.option("--preset", help="Read the records of this preset alone."),
)
model = _together(
    once("--model", help="A folder or a Hub id. To measure, also a URL, module:function or BACKEND:NAME."),
    once("--tokenizer", help="A folder or a Hub id, in place of the model's own."),
    pair_list("--model-labels", "INDEX=NAME,...", "Name or rename the model's classes."),
)
any_model = _together(
    model,
    comma_list("--labels", help="The classes of a function, an endpoint, a zero-shot or a prompted model."),
    click.option(
        "--model-option",
        "model_options",
        multiple=True,
        metavar="KEY=VALUE",
        callback=lambda _, option, given: _mapping([_pair(text, option) for text in given], option),
        help="For the model's back end. See `robench list backends`.",
    ),
)
gates = _together(
    pair_list("--fail-under", "[SET.]METRIC=VALUE", "Exit with 1 if it is lower, or was not measured."),
    pair_list("--fail-over", "[SET.]METRIC=VALUE", "Exit with 1 if it is higher, or was not measured."),
)
watch = once("--watch", metavar="CLASS", help="The class that matters, such as toxic. It gets catch rates.")
compute = _together(
    click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", callback=_settings, help="Change a setting."),
    click.option("--label-check/--no-label-check", default=True, help="Stop if another label order scores far higher."),
    device,
    click.option("--precision", type=click.Choice(["fp32", "bf16", "fp16"]), default="fp32", show_default=True),
    plugin,
    as_json,
)
columns = _together(
    click.option("--config", help="A Hub dataset's configuration."),
    once("--split", help="A Hub dataset's split."),
    click.option("--text", multiple=True, metavar="COLUMN", help="By name, or by number from 0. Twice for a pair."),
    click.option(
        "--label",
        multiple=True,
        metavar="COLUMN",
        callback=lambda _, __, given: list(given) or None,
        help="For columns of ones and zeros, once for each class.",
    ),
    pair_list("--label-map", "VALUE=NAME,...", "What the data's labels mean, as in 0=negative,1=positive."),
    once("--group", metavar="COLUMN", help="Rows with one value here are related, and count as one draw."),
    click.option(
        "--delimiter",
        callback=lambda _, __, given: "\t" if given in ("tab", "\\t") else given,
        help="The character between columns, or `tab`.",
    ),
    click.option(
        "--quoting", type=click.Choice(["csv", "single", "none"]), help="Whether \" or ' encloses cells, or neither."
    ),
    click.option("--encoding", help="If it is not UTF-8, UTF-16 or Windows-1252."),
    click.option("--sheet", help="The sheet of a workbook, or the list of a JSON file."),
)
data = _together(
    once("--data", metavar="PATH|HUB_ID", help="CSV, TSV, JSON, Parquet or xlsx, packed or not, or a folder."), columns
)
