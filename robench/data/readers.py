"""Read the wanted columns of a file, by its extension."""

import codecs
import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from robench.config.source import Source
from robench.data.grids import read_delimited, read_workbook
from robench.data.table import MAX_FILE_BYTES, MAX_ROWS, Table, as_text, check_row_count, find_column, folded
from robench.errors import InputError, first_line, unknown
from robench.files import decode
from robench.notes import note

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
JSON = (".json", ".jsonl", ".ndjson")
UNSUPPORTED = (".xls", ".ods", ".numbers", ".zip", ".bz2", ".xz", ".pkl", ".pickle", ".arrow")
SUFFIXES = (*DELIMITED, *JSON, ".parquet", ".xlsx", ".gz", *UNSUPPORTED)
_NOT_SPACE = re.compile(r"\S")


def read_file(path: Path, wanted: Sequence[str], source: Source) -> Table:
    try:
        return _read(path, wanted, source)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}") from None


def _read(path: Path, wanted: Sequence[str], source: Source) -> Table:
    zipped = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if zipped else path.name).suffix.lower()
    if suffix in UNSUPPORTED:
        raise InputError(f"robench does not read {suffix} files. Save it as CSV, JSON Lines, Parquet or xlsx.")
    _check_size(path.stat().st_size)
    if zipped:
        with gzip.open(path) as file:
            _check_size(file.seek(MAX_FILE_BYTES + 1))  # unpacks without keeping anything
    content = gzip.decompress(path.read_bytes()) if zipped else path.read_bytes()
    if suffix == ".parquet":
        return _read_parquet(content, wanted)
    if suffix == ".xlsx":
        return read_workbook(content, wanted, source, path)
    text, encoding = decode(content, source.encoding)
    del content
    if not _NOT_SPACE.search(text):
        raise InputError("it is empty.")
    if source.encoding and not _same_encoding(source.encoding, encoding):
        raise InputError(f"it cannot be read as {source.encoding}. Check --encoding.")
    if encoding == "windows-1252" and not source.encoding:
        note(f"{path.name} is not UTF-8, and was read as Windows-1252. If that is wrong, give --encoding.")
    return _read_json(text, wanted) if suffix in JSON else read_delimited(text, wanted, source, suffix)


def _same_encoding(asked: str, used: str) -> bool:
    try:
        return codecs.lookup(asked).name[:6].rstrip("-") == codecs.lookup(used).name[:6].rstrip("-")
    except LookupError:
        return False


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError("it holds more than 2 GB, which is the limit. Give a part of it.")


def _read_parquet(content: bytes, wanted: Sequence[str]) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(content))
    check_row_count(file.metadata.num_rows)
    header = file.schema_arrow.names
    stored = {name: header[find_column(name, header)] for name in wanted}
    table = file.read(list(dict.fromkeys(stored.values())))
    described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features", {})
    return Table(
        {name: [as_text(cell) for cell in table[column].to_pylist()] for name, column in stored.items()},
        {name: features[column]["names"] for name, column in stored.items() if "names" in features.get(column, {})},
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


def _json_rows(values: list[Any], wanted: Sequence[str]) -> list[Any]:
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
    if len(lists) > 1:
        raise InputError(f"it holds several lists ({', '.join(lists)}). Save the one with your rows by itself.")
    if lists:
        return next(iter(lists.values()))
    return list(document.values()) if all(isinstance(row, dict) for row in document.values()) else values


def _read_json(text: str, wanted: Sequence[str]) -> Table:
    rows = _json_rows(list(islice(_json_values(text), MAX_ROWS + 1)), wanted)
    check_row_count(len(rows))
    columns = {}
    for name in wanted:
        cells = [_lookup(row, name) for row in rows]
        if rows and all(cell is _ABSENT for cell in cells):
            raise unknown("column", name, rows[0] if isinstance(rows[0], dict) else [])
        columns[name] = ["" if cell is _ABSENT else _well_formed(as_text(cell)) for cell in cells]
    return Table(columns)


def _well_formed(text: str) -> str:
    """JSON can hold half of an emoji, as in tweets cut short. No tokenizer accepts that."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
