"""Find a source's parts: under ROBENCH_DATA, on the Hub, at a URL or on disk."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from robench.config.source import Source
from robench.data.demo import demo_table
from robench.data.readers import read_file
from robench.data.table import Table, as_text, check_row_count, find_column
from robench.errors import InputError, first_line, listing
from robench.files import atomically, cache_root
from robench.hashing import digest, file_digest
from robench.notes import note


class NeedsManualDownload(InputError):
    """The set is not here, and only a person can get it."""


def read_parts(source: Source, wanted: Sequence[str]) -> dict[str, Table]:
    """A table for each split or file, by its name."""
    if source.templates:
        return {source.templates: demo_table(source.templates)}
    if source.hub:
        return {split: _hub_table(dataset, wanted) for split, dataset in open_hub(source).items()}
    paths = local_files(source)
    names = [path.name for path in paths]
    return {
        name if names.count(name) == 1 else f"{name} {number}": read_file(path, wanted, source)
        for number, (name, path) in enumerate(zip(names, paths, strict=True), 1)
    }


def _data_folder(*parts: str) -> Path | None:
    root = os.environ.get("ROBENCH_DATA")
    path = Path(root).expanduser().joinpath(*parts) if root else None
    return path if path and path.exists() else None


def open_hub(source: Source) -> dict[str, Any]:
    import datasets

    assert source.hub
    datasets.disable_progress_bars()
    location = str(_data_folder("hub", source.hub) or source.hub)
    try:
        if source.split:
            return {
                split: datasets.load_dataset(location, source.config, split=split, revision=source.revision)
                for split in source.split
            }
        splits = datasets.load_dataset(location, source.config, revision=source.revision)
    except Exception as error:  # `datasets` and its HTTP client raise many unrelated types
        raise InputError(
            f"Cannot load the dataset {source.hub}: {first_line(error).rstrip('.')}. Check its name, --config and "
            "--split. Without the Hub, run `robench fetch` on a machine that has it, and set ROBENCH_DATA as it says."
        ) from None
    if len(splits) > 1:
        raise InputError(f"{source.hub} has the splits {listing(splits)}. Choose one with --split.")
    return dict(splits)


def _hub_table(dataset: Any, wanted: Sequence[str]) -> Table:
    check_row_count(dataset.num_rows)
    table = Table({})
    for name in wanted:
        column = dataset.column_names[find_column(name, dataset.column_names)]
        table.columns[name] = [as_text(cell) for cell in dataset.with_format("arrow")[:][column].to_pylist()]
        if names := getattr(dataset.features[column], "names", None):
            table.class_names[name] = names
    return table


def local_files(source: Source) -> list[Path]:
    if source.published:
        return [_published_file(source, index) for index in range(len(source.file))]
    paths = [Path(name).expanduser() for name in source.file]
    for path in paths:
        if not path.is_file():
            raise InputError(f"There is no file {path}.")
    return paths


def _published_file(source: Source, index: int) -> Path:
    published, name = source.published, source.file[index]
    assert published
    expected = published.sha256[index] if index < len(published.sha256) else None

    def verify(path: Path, origin: object) -> None:
        if expected and file_digest(path) != expected:
            raise InputError(f"{origin} is not the published file: its SHA-256 is not {expected}. Get it again.")

    path = _data_folder("files", published.folder, name)
    if not path:
        place = f"files/{published.folder}/{name} in the folder that ROBENCH_DATA names"
        if not published.url:
            raise NeedsManualDownload(f"Get it from {published.manual}, and save it as {place}.")
        url = f"{published.url.rstrip('/')}/{name}"
        path = cache_root() / "downloads" / digest(url, expected) / Path(name).name
        if not path.exists():
            note(f"Downloading {url}")
            try:
                with atomically(path) as partial:
                    with urlopen(url, timeout=30) as response, partial.open("wb") as file:
                        shutil.copyfileobj(response, file)
                    verify(partial, url)
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot download {url} ({first_line(error)}). Save it as {place}.") from None
    verify(path, path)
    return path
