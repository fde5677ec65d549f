"""The review sheet: pairs for people to keep, drop or relabel."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

lazy import openpyxl
lazy from openpyxl.styles import Alignment, Font
lazy from openpyxl.utils import get_column_letter
lazy from openpyxl.worksheet.datavalidation import DataValidation

from robench.config.source import Source
from robench.data.labels import label_key
from robench.data.readers import read_file
from robench.data.table import folded
from robench.errors import InputError, listing
from robench.files import atomically
from robench.hashing import digest
from robench.text.edits import difference
from robench.text.words import Fields

DECISIONS = ("keep", "drop", "relabel")
MAX_CELL_CHARACTERS, MAX_PAIRS = 32_767, 1_000_000
"""What a spreadsheet can hold."""
WIDTHS = {"id": 14, "original": 55, "original 2": 45, "edited": 55, "edited 2": 45, "changes": 28, "label": 14}
WIDTHS |= {"decision": 12, "new label": 14, "judge": 12}
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class SheetPair(NamedTuple):
    original: Fields
    edited: Fields
    label: str
    verdict: str = ""
    """The judge's. Empty if it gave none, or if a text was changed in the sheet."""
    decision: str = ""
    new_label: str = ""
    id: str = ""


def _fingerprint(original: Fields, edited: Fields, label: str) -> str:
    """Blind to what spreadsheets do to spacing. The letter keeps them from reading it as a number."""
    texts = [
        "".join(filter(str.isprintable, "".join(normalize("NFKC", text).split()))) for text in (*original, *edited)
    ]
    return "p" + digest(texts, label_key(label))[:10]


def _changes(pair: SheetPair) -> str:
    edits = difference(pair.original, pair.edited)
    sides = ((pair.original[edit.field][edit.start : edit.end], edit.text) for edit in edits)
    return "; ".join(" → ".join(text.strip() or "(nothing)" for text in both) for both in sides)[:MAX_CELL_CHARACTERS]


def _escaped(text: str) -> str:
    """What XML cannot hold goes in the workbook's own notation, as in `_x0007_`."""
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match.group()):04X}_", text)


def write_sheet(path: Path, pairs: Sequence[SheetPair], classes: Sequence[str]) -> None:
    """The judge's column is hidden, so that it sways nobody."""
    book = openpyxl.Workbook()
    sheet, letters = book.active, {name: get_column_letter(number) for number, name in enumerate(WIDTHS, 1)}
    sheet.title, sheet.freeze_panes = "pairs", "A2"
    rows = {
        _fingerprint(*pair[:3]): [
            *(*pair.original, "")[:2],
            *(*pair.edited, "")[:2],
            *(_changes(pair), pair.label, "", "", pair.verdict),
        ]
        for pair in pairs
    }
    wrapped = Alignment(wrap_text=True, vertical="top")
    for number, row in enumerate([[*WIDTHS], *([key, *cells] for key, cells in rows.items())], 1):
        for column, text in enumerate(row, 1):
            cell = sheet.cell(number, column, _escaped(text) or None)
            # Text stays text, when the file is opened and when the cell is edited: `=1+1` is no formula.
            cell.data_type, cell.number_format, cell.quotePrefix, cell.alignment = "s", "@", bool(text), wrapped
    unused = ["judge", *["original 2", "edited 2"] * (len(pairs[0].original) == 1)]
    for name, letter in letters.items():
        sheet[f"{letter}1"].font = Font(bold=True)
        sheet.column_dimensions[letter].width, sheet.column_dimensions[letter].hidden = WIDTHS[name], name in unused
    for name, options in (("decision", DECISIONS), ("new label", classes)):
        if not set(',"') & set("".join(options)) and len(listed := ",".join(options)) < 255:  # a drop-down's limits
            cells = f"{letters[name]}2:{letters[name]}{len(rows) + 1}"
            sheet.add_data_validation(DataValidation("list", f'"{listed}"', allow_blank=True, sqref=cells))
    sheet.auto_filter.ref = sheet.dimensions
    with atomically(path) as partial:
        book.save(content := io.BytesIO())
        partial.write_bytes(content.getvalue())


def _decision(row: dict[str, str], where: str) -> tuple[str, str]:
    decision, label, new_label = folded(row["decision"]), label_key(row["label"]), label_key(row["new label"])
    if decision and decision not in DECISIONS:
        raise InputError(f"{where} has the decision {row['decision']!r}. Write {listing(DECISIONS)}, or nothing.")
    if decision == "relabel" and not new_label:
        raise InputError(f"{where} is to be relabelled, but its `new label` is empty.")
    if new_label and new_label != label:
        if decision in ("keep", "drop"):
            raise InputError(f"{where} says {decision}, and also has the new label {new_label!r}. Clear one of them.")
        return "relabel", new_label
    return "keep" if new_label and decision != "drop" else decision, ""


def read_sheet(path: Path) -> list[SheetPair]:
    """In any format that robench reads, with its rows in any order."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    wanted = [name for name in WIDTHS if name != "changes"]
    columns = read_file(path, wanted, Source(file=[str(path)], text=["original"], label="judge")).columns
    suffixes = ["", " 2"][: 1 + any(map(str.strip, columns["original 2"]))]
    pairs = []
    for cells in zip(*columns.values(), strict=True):
        row = dict(zip(columns, cells, strict=True))
        original, edited = (tuple(row[side + suffix] for suffix in suffixes) for side in ("original", "edited"))
        pair_id, label = folded(row["id"]), label_key(row["label"])
        verdict = folded(row["judge"]) if pair_id == _fingerprint(original, edited, label) else ""
        where = f"{path.name}: pair {pair_id or listing([row['original']])}"
        decision, new_label = _decision(row, where)
        if decision in ("keep", "relabel") and not ("".join(original).strip() and "".join(edited).strip()):
            raise InputError(f"{where} has an empty text.")
        pairs.append(SheetPair(original, edited, label, verdict, decision, new_label, pair_id))
    distinct = list(dict.fromkeys(pairs))
    decided = Counter((pair.original, pair.edited, pair.label, pair.id) for pair in distinct if pair.decision)
    if twice := [key[-1] for key, count in decided.items() if count > 1]:
        raise InputError(f"{path.name}: pair {twice[0]} stands twice, with different decisions. Keep one.")
    return distinct
