"""The HTML report: one file, with no script and nothing that it loads from elsewhere."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from robench.evaluation.studies import CaseStudies, WordScores
from robench.reporting import grids, plots
from robench.reporting.frame import Frame
from robench.reporting.remarks import commands, remarks, setting
from robench.text.words import Span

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


def pieces(fields: Sequence[str], marks: Sequence[Span], scores: WordScores) -> list[list[Piece]]:
    """Each field, cut wherever a word or an edit starts or ends."""
    largest, cut = max((abs(score) for _, score in scores), default=0) or 1, []
    for field, text in enumerate(fields):
        words = [pair for pair in scores if pair[0].field == field]
        edits = [span for span in marks if span.field == field]
        heats = {place: score / largest for span, score in words for place in range(span.start, span.end)}
        edited = {place for span in edits for place in range(span.start, span.end)}
        shown = min(len(text), max([*heats, *edited], default=0) + UNREAD_CHARACTERS)
        cuts = sorted({0, shown, *(place for span in (*edits, *dict(words)) for place in span[1:])})
        parts = [
            Piece(text[start:end], round(heats.get(start, 0), 2), start in edited) for start, end in pairwise(cuts)
        ]
        cut.append([*parts, Piece(" …", 0, False)] if shown < len(text) else parts)
    return cut


def render(frames: Sequence[Frame], studies: Sequence[Sequence[CaseStudies]]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from robench.reporting.drawing import draw

    environment = Environment(
        loader=PackageLoader("robench.reporting", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    helpers = {helper.__name__: helper for helper in (pieces, draw, commands, remarks, setting, zip)}
    return environment.get_template("page.html").render(
        mark=MARK, frames=frames, studies=studies, grids=grids, plots=plots, **helpers
    )
