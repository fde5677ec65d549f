"""Read the wanted columns of a file, by its extension."""

import bz2
import gzip
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from robench.config.source import Source
from robench.data.delimited import read_delimited, read_workbook
from robench.data.table import (
    MAX_FILE_BYTES,
    MAX_ROWS,
    Table,
    as_text,
    check_row_count,
    check_size,
    find_column,
    folded,
)
from robench.errors import InputError, first_line, listing, unknown
from robench.files import decode

JSON = (".json", ".jsonl", ".ndjson")
ARROW = (".parquet", ".arrow", ".feather")
UNPACKERS = {".gz": gzip.GzipFile, ".bz2": bz2.BZ2File, ".xz": lzma.LZMAFile}
UNSUPPORTED = (".xls", ".ods", ".numbers", ".pkl", ".pickle", ".tar", ".tgz", ".zst", ".7z")
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", *JSON, *ARROW, ".xlsx", ".zip", *UNPACKERS, *UNSUPPORTED)
_NOT_SPACE = re.compile(r"\S")


def read_file(path: Path, wanted: Sequence[str], source: Source) -> Table:
    try:
        return _read(path, wanted, source)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}") from None


def _unpacked(path: Path) -> tuple[str, bytes]:
    """The name and the content of the table that a file holds."""
    check_size(path.stat().st_size)
    if unpacker := UNPACKERS.get(path.suffix.lower()):
        with unpacker(path) as file:
            check_size(file.seek(MAX_FILE_BYTES + 1))  # unpacks without keeping anything
            file.seek(0)
            return path.stem, file.read()
    if path.suffix.lower() != ".zip":
        return path.name, path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        files = [each for each in archive.infolist() if not each.is_dir() and Path(each.filename).name[0] != "."]
        if len(files) != 1:
            names = listing((file.filename for file in files), 5)
            raise InputError(f"it holds {len(files)} files ({names}). Unpack it, and name the one with your rows.")
        check_size(files[0].file_size)
        return files[0].filename, archive.read(files[0])


def _read(path: Path, wanted: Sequence[str], source: Source) -> Table:
    name, content = _unpacked(path)
    suffix = Path(name).suffix.lower()
    if suffix in UNSUPPORTED:
        raise InputError(f"robench does not read {suffix} files. Save it as CSV, JSON Lines, Parquet or xlsx.")
    if suffix in ARROW:
        return _read_arrow(content, wanted)
    if suffix == ".xlsx":
        return read_workbook(content, wanted, source, path.name)
    text = decode(content, path.name, source.encoding)
    del content
    if not _NOT_SPACE.search(text):
        raise InputError("it is empty.")
    if suffix in JSON or re.match(r'\s*\[?\s*\{\s*"', text):
        return _read_json(text, wanted, source.sheet)
    return read_delimited(text, wanted, source, suffix)


def _read_arrow(content: bytes, wanted: Sequence[str]) -> Table:
    if content.startswith(b"PAR1"):
        file = pq.ParquetFile(pa.BufferReader(content))
        check_row_count(file.metadata.num_rows)
        if any(map(str.isdigit, wanted)):
            return arrow_columns(file.read(), wanted)
        header = file.schema_arrow.names
        table = arrow_columns(file.read(list({header[find_column(name, header)]: 0 for name in wanted})), wanted)
        return replace(table, header=plain_columns(file.schema_arrow))
    return arrow_columns(
        (pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream)(content).read_all(), wanted
    )


def plain_columns(schema: pa.Schema) -> list[str]:
    return [column.name for column in schema if not column.type.num_fields and "binary" not in str(column.type)]


def arrow_columns(table: pa.Table, wanted: Sequence[str]) -> Table:
    """With the names of classes that `datasets` keeps in the schema."""
    check_row_count(table.num_rows)
    stored = {name: table.column_names[find_column(name, table.column_names)] for name in wanted}
    features = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    return Table(
        {name: [as_text(cell) for cell in table[column].to_pylist()] for name, column in stored.items()},
        {name: features[column]["names"] for name, column in stored.items() if "names" in features.get(column, {})},
        plain_columns(table.schema),
    )


def _json_values(text: str) -> Iterator[Any]:
    """One document, or one a line."""
    decoder, position = json.JSONDecoder(strict=False), 0
    while start := _NOT_SPACE.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}.") from None
        yield value


_ABSENT = object()


def _lookup(row: Any, name: str) -> Any:
    if isinstance(row, dict):
        if name in row:
            return row[name]
        row = {folded(key): value for key, value in row.items()}
    elif isinstance(row, list):
        row = {str(index): value for index, value in enumerate(row)}
    else:
        return _ABSENT
    step, _, rest = folded(name).partition(".")
    if folded(name) in row:
        return row[folded(name)]
    return _lookup(row[step], rest) if rest and step in row else _ABSENT


def _json_rows(values: list[Any], wanted: Sequence[str], sheet: str | None) -> list[Any]:
    if len(values) != 1:
        return values
    (document,) = values
    if not isinstance(document, dict):
        return document if isinstance(document, list) else values
    cells = {name: _lookup(document, name) for name in wanted}
    if all(isinstance(column, dict) for column in cells.values()):  # column -> index -> value, as pandas writes
        return [{name: cells[name].get(index) for name in wanted} for index in cells[wanted[0]]]
    if all(isinstance(column, list) for column in cells.values()):
        return [dict(zip(wanted, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    if cells[wanted[0]] is not _ABSENT:
        return values
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(map(str, document["columns"]), row, strict=True)) for row in document["data"]]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    if sheet in lists:
        return lists[sheet]
    if len(lists) > 1:
        raise InputError(f"it holds several lists ({', '.join(lists)}). Name the one with your rows with --sheet.")
    if lists:
        return next(iter(lists.values()))
    return list(document.values()) if all(isinstance(row, dict) for row in document.values()) else values


def _read_json(text: str, wanted: Sequence[str], sheet: str | None) -> Table:
    rows = _json_rows(list(islice(_json_values(text), MAX_ROWS + 1)), wanted, sheet)
    check_row_count(len(rows))
    columns = {}
    for name in wanted:
        cells = [_lookup(row, name) for row in rows]
        if rows and all(cell is _ABSENT for cell in cells):
            raise unknown("column", name, rows[0] if isinstance(rows[0], dict) else [])
        columns[name] = ["" if cell is _ABSENT else as_text(cell) for cell in cells]
    keys = {key: None for row in rows[:1000] if isinstance(row, dict) for key in row}
    nested = {key for row in rows[:1000] if isinstance(row, dict) for key in row if isinstance(row[key], dict | list)}
    return Table(columns, header=[key for key in keys if key not in nested])
