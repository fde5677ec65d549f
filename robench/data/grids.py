"""Rows of cells, from delimited text or a worksheet."""

import csv
import io
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path

from robench.config.source import Source
from robench.data.table import (
    MAX_FILE_BYTES,
    Table,
    as_text,
    check_row_count,
    find_column,
    has_columns,
    is_number,
    no_header,
)
from robench.errors import InputError, listing, unknown
from robench.notes import note

DELIMITERS = (",", "\t", ";", "|", "@")
HEADER_SEARCH_ROWS = 50

Line = tuple[int, list[str]]


class Misfit(InputError):
    """The file does not parse in this dialect."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line} {reason}")
        self.line = line


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True
    padded: bool = False

    def lines(self, text: str, strict: bool = True) -> Iterator[Line]:
        """Rows that are not empty, each with the line on which it starts."""
        csv.field_size_limit(MAX_FILE_BYTES)
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )
        start = 1
        try:
            for row in reader:
                if any(cell.strip() for cell in row):
                    yield start, row
                start = reader.line_num + 1
        except csv.Error as error:
            raise Misfit(start, f"has a quotation mark that is not closed or not doubled ({error}).") from None


def read_delimited(text: str, wanted: Sequence[str], source: Source, suffix: str) -> Table:
    text = text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
    check_row_count(text.count("\n") // 4)  # a text can span lines; the exact count follows
    delimiters = [source.delimiter] if source.delimiter else DELIMITERS
    if all(map(is_number, wanted)):
        return _read_headerless(text, wanted, source, delimiters, "\t" if suffix == ".tsv" else ",")
    seen = []
    for delimiter in sorted(delimiters, key=lambda delimiter: suffix == ".tsv" and delimiter != "\t"):
        for line, row in islice(Dialect(delimiter, padded=True).lines(text[:1_000_000], False), HEADER_SEARCH_ROWS):
            seen.append(row)
            if has_columns(row, wanted):
                body = text.split("\n", line - 1)[-1]
                padded = body.partition("\n")[0].count(delimiter + " ") == len(row) - 1 > 0
                return _settle_quoting("\n" * (line - 1) + body, wanted, source, delimiter, padded, header=True)
    raise no_header(wanted, seen)


def _read_headerless(text: str, wanted: Sequence[str], source: Source, delimiters: Sequence[str], usual: str) -> Table:
    readings: dict[str, Table] = {}
    failures: dict[str, InputError] = {}
    for delimiter in (delimiter for delimiter in delimiters if delimiter in text):
        try:
            readings[delimiter] = _settle_quoting(text, wanted, source, delimiter, padded=False, header=False)
        except InputError as error:
            failures[delimiter] = error
    if len(readings) == 1 or usual in readings:
        return readings.get(usual) or next(iter(readings.values()))
    if readings:
        raise InputError(f"its columns could be split at {listing(readings)}. Say which with --delimiter.")
    if set(wanted) == {"0"}:  # one text a line
        return Table({"0": [line for line in text.split("\n") if line.strip()]})
    if not failures:
        raise InputError("it has only one column. Name the character between its columns with --delimiter.")
    raise max(failures.values(), key=lambda error: getattr(error, "line", len(text)))


def _settle_quoting(
    text: str, wanted: Sequence[str], source: Source, delimiter: str, padded: bool, header: bool
) -> Table:
    """Read with CSV quoting and without. Only the file's own evidence decides between readings that differ."""

    def read(quoted: bool) -> Table:
        return _select(Dialect(delimiter, quoted, padded).lines(text), wanted, header, ragged=False)

    if source.quoting or '"' not in text:
        return read(source.quoting != "none")
    try:
        plain = read(quoted=False)
    except InputError:
        plain = None
    try:
        quoted = read(quoted=True)
    except Misfit as error:
        if plain is None:
            raise
        if delimiter != "\t" and _escapes_quotes(plain):
            raise InputError(f"{error} Mend it, or give --quoting none if the file uses no quoting.") from None
        return plain
    if plain is None or plain == quoted:
        return quoted
    cells = [cell for column in plain.columns.values() for cell in column]
    same_rows = len(plain.columns[wanted[0]]) == len(quoted.columns[wanted[0]])
    if same_rows and _escapes_quotes(plain):
        return quoted
    if delimiter == "\t" and any('"' in cell.strip('"') and not cell.startswith('"') for cell in cells):
        return plain  # a writer that quotes would have quoted this cell
    if same_rows and (delimiter != "\t" or all("," in cell for cell in cells if cell.startswith('"'))):
        return quoted
    raise InputError("its quotation marks could be CSV quoting or part of the text. Give --quoting csv or none.")


def _escapes_quotes(plain: Table) -> bool:
    """Whether cells that were read without quoting look as if they had been written with it."""

    def wrapped(cell: str) -> bool:
        return len(cell) > 1 and cell[0] == cell[-1] == '"'

    return any(
        all(map(wrapped, filter(None, column))) or any(wrapped(cell) and '""' in cell[1:-1] for cell in column)
        for column in plain.columns.values()
        if any(column)
    )


def _select(lines: Iterator[Line], wanted: Sequence[str], header: bool, ragged: bool) -> Table:
    columns: dict[str, list[str]] = {name: [] for name in wanted}
    first_line, first = next(lines, (1, []))
    if not first:
        raise InputError("it is empty.")
    width = len(first)
    if header:
        places = [find_column(name, first) for name in wanted]
    else:
        places = [int(name) for name in wanted]
        if not ragged and width <= max(*places, 1):
            raise Misfit(first_line, f"has {width} column(s), and they are numbered from 0.")
        if first != [str(number) for number in range(width)]:  # the header that pandas gives to unnamed columns
            lines = chain([(first_line, first)], lines)
    for count, (line, row) in enumerate(lines, 1):
        check_row_count(count)
        if ragged:
            row = row + [""] * (max(places) + 1 - len(row))
        elif len(row) <= max(places) or any(cell.strip() for cell in row[width:]):
            raise Misfit(
                line,
                f"has {len(row)} column(s) where line {first_line} has {width}. Delete it if it is not a row, "
                "put a text that holds the delimiter or a line break in double quotes, or give --delimiter.",
            )
        for name, place in zip(wanted, places, strict=True):
            columns[name].append(row[place])
    return Table(columns)


def read_workbook(content: bytes, wanted: Sequence[str], source: Source, path: Path) -> Table:
    import openpyxl

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise InputError("it unpacks to more than the limit of 2 GB. Give a part of it.")
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    if source.sheet and source.sheet not in book.sheetnames:
        raise unknown("sheet", source.sheet, book.sheetnames)

    def lines(sheet: str) -> Iterator[Line]:
        book[sheet].reset_dimensions()  # some writers state them wrongly, which would hide rows
        rows = ([as_text(cell) for cell in row] for row in book[sheet].iter_rows(values_only=True))
        return ((line, row) for line, row in enumerate(rows, 1) if any(cell.strip() for cell in row))

    names = [source.sheet] if source.sheet else [sheet.title for sheet in book.worksheets]
    tops = {name: [row for _, row in islice(lines(name), HEADER_SEARCH_ROWS)] for name in names}
    fitting = [name for name, top in tops.items() if any(has_columns(row, wanted) for row in top)]
    if not fitting:
        raise no_header(wanted, [row for top in tops.values() for row in top])
    if len(fitting) > 1:
        raise InputError(f"the sheets {listing(fitting)} all have these columns. Choose one with --sheet.")
    if len(tops) > 1:
        note(f"{path.name}: reading the sheet {fitting[0]!r}.")
    body = dropwhile(lambda line: not has_columns(line[1], wanted), lines(fitting[0]))
    return _select(body, wanted, header=not all(map(is_number, wanted)), ragged=True)
