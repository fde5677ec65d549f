"""Find a source's parts: under ROBENCH_DATA, on the Hub, at a URL or on disk."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from urllib.request import urlopen

lazy import datasets
lazy from datasets import Dataset

from robench.config.source import Source
from robench.data.demo import demo_table
from robench.data.folders import read_folder
from robench.data.readers import arrow_columns, read_file
from robench.data.table import Table, check_row_count
from robench.errors import InputError, first_line, listing
from robench.files import STORE_MARK, atomically, cache_root
from robench.hashing import digest, file_digest
from robench.notes import note


class MissingSet(InputError):
    """The set, or a part of it, is not here, and only a person can get it."""


def read_parts(source: Source, wanted: Sequence[str]) -> dict[str, Table]:
    """A table for each split or file, by its name."""
    if source.templates:
        return {source.templates: demo_table(source.templates)}
    if source.hub:
        parts = read_folder(Path(source.hub), wanted, source) if Path(source.hub).is_dir() else None
        return parts or {split: dataset_columns(dataset, wanted) for split, dataset in open_hub(source).items()}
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


def open_hub(source: Source) -> dict[str, Dataset]:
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


def dataset_columns(dataset: Dataset, wanted: Sequence[str]) -> Table:
    check_row_count(dataset.num_rows)
    table = dataset.with_format("arrow")[:]
    return arrow_columns(table.replace_schema_metadata(dataset.features.arrow_schema.metadata), wanted)


def at_hand(source: Source) -> Source:
    """The source, or the file under `otherwise` where that is under ROBENCH_DATA and the source is not."""
    if source.otherwise and source.published:
        folder, copy = source.published.folder, source.otherwise
        if not _data_folder("files", folder, source.file[0]) and _data_folder("files", folder, copy.file):
            return source.model_copy(update={"file": [copy.file], "label": copy.label or source.label})
    return source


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
            raise MissingSet(f"Get it from {published.manual}, and save it as {place}.")
        url = f"{published.url.rstrip('/')}/{name}"
        path = cache_root() / "downloads" / digest(url, expected) / Path(name).name
        if not path.exists():
            note(f"Downloading {url}")
            try:
                with atomically(path) as partial:
                    with urlopen(url, timeout=30) as response, partial.open("wb") as file:
                        shutil.copyfileobj(response, file)
                    verify(partial, url)
                (path.parent / STORE_MARK).touch()
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot download {url} ({first_line(error)}). Save it as {place}.") from None
    verify(path, path)
    return path
