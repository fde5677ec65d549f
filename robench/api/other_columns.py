"""The columns of a user's data that nobody named."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

lazy from pandas.api.types import is_scalar

from robench.api.user_inputs import source_settings
from robench.config.source import Source
from robench.data.readers import plain_columns
from robench.data.rows import Rows
from robench.data.sources import read_parts
from robench.data.table import folded, is_number
from robench.errors import InputError
from robench.notes import note

MOST_COLUMNS = 200


def header_of(data: Any, text: object, label: object, options: Mapping[str, object]) -> Sequence[str]:
    if isinstance(data, str | os.PathLike):
        source = Source.parse(source_settings(data, text, label, None, **options)[1], "The options")
        return next(iter(read_parts(source, source.columns).values())).header
    if hasattr(data, "features"):
        return plain_columns(data.features.arrow_schema)
    columns = data.items() if hasattr(data, "iloc") and hasattr(data, "columns") else ()
    return [str(name) for name, cells in columns if cells.head(1000).map(is_scalar).astype(bool).all()]


def other_columns(data: Any, source: Source, header: Sequence[str], rows: Rows) -> dict[str, list[str]]:
    """Their cells for these rows."""
    uses = Counter(map(folded, [*header, *source.text, *source.label_columns]))
    names = [name for name in header if uses[folded(name)] == 1 and name.strip() and not is_number(name)]
    if not (names := names[:MOST_COLUMNS]):
        return {}
    if not isinstance(data, str | os.PathLike):
        return _of_frame(data, names, rows)
    try:
        tables = list(read_parts(source, [*source.columns, *names]).values())
    except InputError as error:
        note(f"The other columns are not searched for weak slices, since {error}")
        return {}
    columns = {name: [cell for table in tables for cell in table.columns[name]] for name in names}
    return {name: [cells[row.row - 1] for row in rows.examples] for name, cells in columns.items()}


def _of_frame(data: Any, names: Sequence[str], rows: Rows) -> dict[str, list[str]]:
    """Read in memory, so that no copy of them reaches the store."""
    frame = data.select_columns(names).to_pandas() if hasattr(data, "features") else data.rename(columns=str)
    chosen = frame.iloc[[row.row - 1 for row in rows.examples]]
    return {name: chosen[name].astype(object).where(chosen[name].notna(), "").map(str).tolist() for name in names}
