"""The HTML report: one file, with no script and nothing that it loads from elsewhere."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from robench.reporting import grids, plots
from robench.reporting.columns import breakdowns, sections
from robench.reporting.commands import commands
from robench.reporting.leaderboard import EXPLANATIONS, detailed_tables
from robench.reporting.standings import Standings

MARK = '<meta name="generator" content="robench">'
UNREAD_CHARACTERS = 200
"""How much is shown of what follows the last word that the model read."""


class Piece(NamedTuple):
    text: str
    heat: float
    """From -1 to 1, against the text's largest attribution."""
    is_edit: bool


def is_report(content: bytes) -> bool:
    return content.lstrip().startswith(b"<!doctype html>") and MARK.encode() in content.splitlines()[:8]


def pieces(fields: Sequence[str], marks: Sequence[Sequence[int]], scores: Sequence[Sequence[Any]]) -> list[list[Piece]]:
    """Each field, cut wherever a word or an edit starts or ends."""
    largest, found = max((abs(score) for *_, score in scores), default=0) or 1, []
    for field, text in enumerate(fields):
        heats = {
            place: score / largest for own, start, end, score in scores if own == field for place in range(start, end)
        }
        edited = {place for own, start, end in marks if own == field for place in range(start, end)}
        shown = min(len(text), max([*heats, *edited], default=0) + UNREAD_CHARACTERS)
        cuts = sorted({0, shown, *(place for own, *span in (*marks, *scores) if own == field for place in span[:2])})
        found.append(
            [Piece(text[start:end], round(heats.get(start, 0), 2), start in edited) for start, end in pairwise(cuts)]
        )
        found[-1] += [Piece(" …", 0, False)] * (shown < len(text))
    return found


def _section(standings: Standings, studies: Sequence[dict[str, Any]]) -> dict[str, Any]:
    record, details = standings.example, detailed_tables(standings)
    by_set = plots.differences(standings, "Differences in accuracy, in points", sections(record)["Accuracy"])
    parts = breakdowns(record)
    return {
        "title": f"{record.suite}, {record.preset}",
        "setting": grids.setting(standings),
        "remarks": grids.remarks(standings),
        "headline": grids.headline(standings),
        "commands": commands(standings),
        "plots": [*plots.of_table(standings).values(), *filter(None, [by_set])],
        "ablation": grids.ablation(standings),
        "parts": [
            (
                heading,
                list(zip(*details[heading], strict=True)),
                plots.differences(standings, f"{heading}: differences", columns),
            )
            for heading, columns in parts.items()
        ],
        "details": [
            (heading, EXPLANATIONS.get(heading.partition(":")[0]), grid)
            for heading, grid in details.items()
            if heading not in parts
        ],
        "studies": studies,
    }


def render(tables: Sequence[Standings], studies: Sequence[Sequence[dict[str, Any]]]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("robench.reporting", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    found = [_section(*each) for each in zip(tables, studies, strict=True)]
    return environment.get_template("page.html").render(
        mark=MARK, sections=found, sweeps=plots.of_sweeps(tables), pieces=pieces
    )
