"""Rows of cells, from delimited text or a worksheet."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, product

lazy import openpyxl
lazy from openpyxl.utils.escape import unescape

from robench.config.source import Source
from robench.data.table import (
    MAX_FILE_BYTES,
    Table,
    as_text,
    check_row_count,
    check_size,
    find_column,
    has_columns,
    is_number,
    no_header,
)
from robench.errors import InputError, listing, unknown
from robench.notes import note

DELIMITERS = (",", "\t", ";", "|")
QUOTES = {"csv": '"', "single": "'", "none": None}
HEADER_SEARCH_ROWS = 50

Line = tuple[int, list[str]]


class Misfit(InputError):
    """The file does not parse in this dialect."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"line {line} {reason}")
        self.line = line


def _lines(text: str, delimiter: str, quote: str | None, padded: bool = False, strict: bool = True) -> Iterator[Line]:
    """Rows that are not empty, each with the line on which it starts."""
    csv.field_size_limit(MAX_FILE_BYTES)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quotechar=quote,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=padded,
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
    if all(map(is_number, wanted)):
        return _read_headerless(text, wanted, source, suffix)
    delimiters = sorted([*DELIMITERS, "@"], key=lambda delimiter: suffix == ".tsv" and delimiter != "\t")
    seen = []
    for quote, delimiter in product("\"'", [source.delimiter] if source.delimiter else delimiters):
        top = list(islice(_lines(text[:1_000_000], delimiter, quote, padded=True, strict=False), HEADER_SEARCH_ROWS))
        for index, (line, row) in enumerate(top):
            seen.append(row)
            if has_columns(row, wanted):
                body = text.split("\n", line - 1)[-1]
                padded = body.partition("\n")[0].count(delimiter + " ") == len(row) - 1 > 0
                table = _settle_quoting("\n" * (line - 1) + body, wanted, source, delimiter, padded)
                _check_title(top[:index], row, table)
                return table
    raise no_header(wanted, seen)


def _check_title(above: Iterable[Line], header: Sequence[str], table: Table) -> None:
    """Sorting a sheet can move its header down, and the rows above it are then no title."""
    for (line, row), (name, column) in product(above, table.columns.items()):
        place = find_column(name, header)
        if len(row) >= len(header) and row[place].strip() and row[place] in column:
            raise InputError(f"line {line} looks like a row, but stands above the header. Move the header to the top.")


def _read_headerless(text: str, wanted: Sequence[str], source: Source, suffix: str) -> Table:
    if source.delimiter:
        return _settle_quoting(text, wanted, source, source.delimiter)
    readings: dict[str, Table] = {}
    failures: list[InputError] = []
    # An @ is far more often part of a handle or an address than it is Financial PhraseBank's delimiter.
    for delimiter in (*DELIMITERS, "@"):
        if delimiter in text and not (delimiter == "@" and (readings or len(wanted) == 1)):
            try:
                readings[delimiter] = _settle_quoting(text, wanted, source, delimiter)
            except InputError as error:
                failures.append(error)
    if suffix == ".tsv" and "\t" in readings:
        return readings["\t"]
    if len(readings) > 1:
        raise InputError(f"its columns could be split at {listing(readings)}. Say which with --delimiter.")
    if readings:
        return next(iter(readings.values()))
    if list(wanted) == ["0"]:
        return _one_text_a_line(text, source, suffix)
    if not failures:
        raise InputError("it has only one column. Name the character between its columns with --delimiter.")
    raise max(failures, key=lambda error: getattr(error, "line", len(text)))


def _one_text_a_line(text: str, source: Source, suffix: str) -> Table:
    if suffix == ".csv" or source.quoting:  # a writer quotes the cells of a single column too
        with suppress(Misfit):
            return _select(_lines(text, "\0", QUOTES[source.quoting or "csv"]), ["0"], source, "\0")
    return Table({"0": [line for line in text.split("\n") if line.strip()]})


def _settle_quoting(text: str, wanted: Sequence[str], source: Source, delimiter: str, padded: bool = False) -> Table:
    """Read with each kind of quoting. Only the file's own evidence decides between readings that differ."""
    failures: list[InputError] = []

    def read(quote: str | None) -> Table | None:
        try:
            return _select(_lines(text, delimiter, quote, padded), wanted, source, delimiter)
        except InputError as error:
            failures.append(error)
            return None

    quoted = read(QUOTES[source.quoting or "csv"])
    plain = read(None) if '"' in text and not source.quoting else quoted
    may_be_single = not source.quoting and re.search(rf"(?:^|{re.escape(delimiter)} ?)'", text, re.MULTILINE)
    if may_be_single and (not (quoted or plain) or _looks_quoted(plain, "'")) and (single := read("'")):
        return single
    if quoted is None:
        if plain and delimiter != "\t" and _looks_quoted(plain, '"'):
            raise InputError(f"{failures[0]} Mend it, or give --quoting none if the file uses no quoting.")
        if plain is None:
            raise failures[0]
        return plain
    if plain is None or plain == quoted:
        return quoted
    cells = [cell for column in plain.columns.values() for cell in column]
    same_rows = len(plain.columns[wanted[0]]) == len(quoted.columns[wanted[0]])
    if same_rows and _looks_quoted(plain, '"'):
        return quoted
    if delimiter == "\t" and any('"' in cell.strip('"') and not cell.startswith('"') for cell in cells):
        return plain  # a writer that quotes would have quoted this cell
    if same_rows and (delimiter != "\t" or all("," in cell for cell in cells if cell.startswith('"'))):
        return quoted
    if delimiter != "\t" and _is_even(text, delimiter, '"') and not _is_even(text, delimiter, None):
        return quoted  # read plainly, a text of two lines is two short rows
    raise InputError("its quotation marks could be CSV quoting or part of the text. Give --quoting csv or none.")


def _is_even(text: str, delimiter: str, quote: str | None) -> bool:
    return len({len(row) for _, row in _lines(text, delimiter, quote, strict=False)}) == 1


def _looks_quoted(plain: Table | None, quote: str) -> bool:
    """Whether cells that were read without quoting look as if they had been written with it."""

    def wrapped(cell: str) -> bool:
        return len(cell) > 1 and cell[0] == cell[-1] == quote

    return any(
        all(map(wrapped, filter(None, column))) or any(wrapped(cell) and 2 * quote in cell[1:-1] for cell in column)
        for column in (plain.columns.values() if plain else ())
        if any(column)
    )


def _select(lines: Iterator[Line], wanted: Sequence[str], source: Source, delimiter: str | None) -> Table:
    """A worksheet has no delimiter, so none of its rows can have been split in the wrong place."""
    first_line, first = next(lines, (1, []))
    if not first:
        raise InputError("it is empty.")
    width, is_headerless = len(first), all(map(is_number, wanted))
    places = [int(name) if is_headerless else find_column(name, first) for name in wanted]
    if is_headerless and first != [str(number) for number in range(width)]:  # pandas' header for unnamed columns
        lines = chain([(first_line, first)], lines)
    # A text that is cut short moves a label behind it, and that shows. Otherwise only the width of its row does.
    ends_in_label = wanted[places.index(max(places))] in source.label_columns
    is_guess = is_headerless and not source.delimiter and delimiter not in (None, "\t", "\0")
    if is_guess and width == 1:
        raise Misfit(first_line, "has one column. Name the character between the columns with --delimiter.")
    columns: dict[str, list[str]] = {name: [] for name in wanted}
    for count, (line, row) in enumerate(lines, 1):
        check_row_count(count)
        if not delimiter:
            row = row + [""] * (max(places) + 1 - len(row))
        elif len(row) <= max(places) or (len(row) != width and (not ends_in_label or "".join(row[width:]).strip())):
            raise Misfit(
                line,
                f"has {len(row)} column(s) where {max(width, max(places) + 1)} are due. Delete it if it is not a row, "
                "put a text that holds the delimiter or a line break in double quotes, or give --delimiter.",
            )
        elif is_guess and not ends_in_label and any(cell[:1] == " " for cell in row[max(places) + 1 :]):
            raise Misfit(line, f"has {delimiter!r} inside a text, or between columns. Quote it, or give --delimiter.")
        for name, place in zip(wanted, places, strict=True):
            columns[name].append(row[place])
    return Table(columns, header=[] if is_headerless else first)


def read_workbook(content: bytes, wanted: Sequence[str], source: Source, file_name: str) -> Table:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()))
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    if source.sheet and source.sheet not in book.sheetnames:
        raise unknown("sheet", source.sheet, book.sheetnames)

    def lines(sheet: str) -> Iterator[Line]:
        book[sheet].reset_dimensions()  # some writers state them wrongly, which would hide rows
        for line, cells in enumerate(book[sheet].iter_rows(values_only=True), 1):
            row = [re.sub("\r\n?", "\n", as_text(unescape(as_text(cell)))) for cell in cells]
            if any(cell.strip() for cell in row):
                yield line, row

    names = [source.sheet] if source.sheet else [sheet.title for sheet in book.worksheets]
    tops = {name: list(islice(lines(name), HEADER_SEARCH_ROWS)) for name in names}
    fitting = [name for name, top in tops.items() if any(has_columns(row, wanted) for _, row in top)]
    if not fitting:
        raise no_header(wanted, [row for top in tops.values() for _, row in top])
    if len(fitting) > 1:
        raise InputError(f"the sheets {listing(fitting)} all have these columns. Choose one with --sheet.")
    if len(tops) > 1:
        note(f"{file_name}: reading the sheet {fitting[0]!r}.")
    top = tops[fitting[0]]
    header = next(index for index, (_, row) in enumerate(top) if has_columns(row, wanted))
    table = _select(islice(lines(fitting[0]), header, None), wanted, source, None)
    _check_title(top[:header], top[header][1], table)
    return table
