"""The pages of `report` and `scan`: each one file, with no script and nothing that it loads from elsewhere."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

lazy from jinja2 import Environment, PackageLoader, StrictUndefined

from robench.errors import InputError
from robench.evaluation.studies import CaseStudies, WordScores
from robench.files import check_output
from robench.reporting import grids, plots
from robench.reporting.frame import Frame
from robench.reporting.remarks import commands, in_short, remarks, setting, table_title
from robench.reporting.scan import Scan, Shown, percent
from robench.reporting.summary import Summary, family_grid
from robench.text.edits import Draft, apply, locate
from robench.text.words import Span
lazy from robench.reporting.drawing import draw

MARK = '<meta name="generator" content="robench">'
CONTEXT = 150
"""Characters on each side of an edit."""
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


def _visible(text: str) -> str:
    return "".join(sign if sign.isprintable() else "↵" if sign == "\n" else f"⟨U+{ord(sign):04X}⟩" for sign in text)


def excerpts(fields: Sequence[str], marks: Sequence[Span]) -> list[list[Piece]]:
    """Each field round its edits, in which what shows as nothing is spelt out."""
    cut = []
    for field, text in enumerate(fields):
        own = [span for span in marks if span.field == field]
        edges, parts = [0, *(place for span in own for place in span[1:]), len(text)], []
        for number, (start, end) in enumerate(pairwise(edges)):
            part, is_edit = text[start:end], number % 2 == 1
            head = CONTEXT if number else 0 if own else 3 * CONTEXT
            tail = CONTEXT if number < 2 * len(own) else 0
            if not is_edit and len(part) > head + tail + CONTEXT:
                part = f"{part[:head]} … {part[len(part) - tail :]}".strip(" " * (not head))
            parts.append(Piece(_visible(part) if is_edit else part, 0, is_edit))
        cut.append([piece for piece in parts if piece.text])
    return cut


def edited_spans(edits: Draft) -> list[Span]:
    return [locate(edit.span, edits) for edit in edits]


def check_name(out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Give --out a file name such as {out.stem or 'page'}.html.")
    check_output(out, is_report)


def _fill(template: str, helpers: Sequence[Callable[..., object]], **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("robench.reporting", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.globals |= {"mark": MARK, **{helper.__name__: helper for helper in helpers}}
    return environment.get_template(template).render(**values)


def render(frames: Sequence[Frame], studies: Sequence[Sequence[CaseStudies]]) -> str:
    helpers = pieces, draw, commands, remarks, setting, zip, in_short, table_title
    return _fill("page.html", helpers, frames=frames, studies=studies, grids=grids, plots=plots)


def render_scan(scan: Scan, families: Summary, to_label: Sequence[Shown], examples: int, **texts: object) -> str:
    helpers = excerpts, edited_spans, apply, percent, family_grid
    return _fill("scan.html", helpers, scan=scan, families=families, to_label=to_label, examples=examples, **texts)
