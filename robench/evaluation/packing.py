"""Columns as a record's file holds them: fixed-point numbers, a byte plane at a time, compressed, in base85."""

import base64
import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from robench.data.table import MAX_ROWS

ID_DIGITS = 7
"""Of a row's id that a record keeps. Whole ids are random bytes, and would be most of the file."""
DECIMALS = 6
_REMEMBERED = 64
"""The records of a table repeat most of their columns."""
_decoded = lru_cache(maxsize=4 * _REMEMBERED)(base64.b85decode)

Number = float | None
Packed = dict[str, int | str]


def _pack(codes: np.ndarray, **header: int) -> Packed:
    width = max((int(codes.max(initial=0)).bit_length() + 7) // 8, 1)
    planes = codes.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :width].T
    # A block for each plane, since their bytes are spread very differently.
    compressor = zlib.compressobj(9)
    blocks = [compressor.compress(plane.tobytes()) + compressor.flush(zlib.Z_BLOCK) for plane in planes]
    return {**header, "bytes": width, "zlib": base64.b85encode(b"".join(blocks) + compressor.flush()).decode()}


def _unpack(packed: Packed) -> np.ndarray:
    try:
        content = zlib.decompressobj().decompress(_decoded(str(packed["zlib"])), 8 * MAX_ROWS)
        planes = np.frombuffer(content, np.uint8).reshape(int(packed["bytes"]), -1).astype(np.int64)
    except zlib.error, KeyError:
        raise ValueError("a column is damaged") from None
    return (planes << 8 * np.arange(len(planes))[:, None]).sum(axis=0)


def _listed(values: object) -> list:
    if not isinstance(values, list | tuple | np.ndarray):
        raise ValueError("a column must be a list")
    return values.tolist() if isinstance(values, np.ndarray) else list(values)


def pack_numbers(values: Sequence[Number]) -> Packed:
    """0 is no value. Others are counted from the lowest."""
    numbers = np.array(values, dtype=float)
    known = numbers[~np.isnan(numbers)]
    decimals = next((places for places in range(DECIMALS) if (known.round(places) == known).all()), DECIMALS)
    scaled = (numbers * 10**decimals).round()
    lowest = int(np.nanmin(scaled)) if len(known) else 0
    return _pack(np.nan_to_num(scaled - lowest + 1), decimals=decimals, lowest=lowest)


def unpack_numbers(given: object) -> list[Number]:
    if not isinstance(given, dict):
        numbers = np.array(_listed(given), dtype=float).round(DECIMALS)
    else:
        codes = _unpack(given)
        numbers = np.where(codes, (codes - 1 + given.get("lowest", 0)) / 10 ** given.get("decimals", 0), np.nan)
    if np.isinf(numbers).any():
        raise ValueError("a column holds infinity")
    if (numbers.round() == numbers).all():
        return numbers.astype(int).tolist()
    return np.where(np.isnan(numbers), None, numbers).tolist()  # type: ignore[call-overload]


def pack_ids(ids: Sequence[str]) -> Packed:
    """Rows stand in the order of their ids, so the steps between them are small."""
    return _pack(np.diff([int(row_id[:ID_DIGITS], 16) for row_id in ids], prepend=0).astype(np.int64))


def unpack_ids(given: object) -> list[str]:
    return list(_ids(_unpack(given).tobytes())) if isinstance(given, dict) else _listed(given)


@lru_cache(maxsize=_REMEMBERED)
def _ids(steps: bytes) -> list[str]:
    digits = np.frombuffer(steps, np.int64).cumsum().astype(">u4").tobytes().hex(" ", 4)
    return [row_id[-ID_DIGITS:] for row_id in digits.split()]


def pack_groups(groups: Sequence[int]) -> Packed:
    """Groups are numbered as they first appear. 0 is a new one, and else the number plus 1."""
    numbers = np.array(groups)
    is_new = numbers > np.maximum.accumulate(np.concatenate([[-1], numbers[:-1]]))
    return _pack(np.where(is_new, 0, numbers + 1))


def unpack_groups(given: object) -> list[int]:
    if not isinstance(given, dict):
        numbers: dict[object, int] = {}
        return [numbers.setdefault(group, len(numbers)) for group in _listed(given)]
    codes = _unpack(given)
    return (np.where(codes, codes, (codes == 0).cumsum()) - 1).tolist()


Numbers = Annotated[list[Number], PlainValidator(unpack_numbers), PlainSerializer(pack_numbers, when_used="json")]
Ids = Annotated[list[str], PlainValidator(unpack_ids), PlainSerializer(pack_ids, when_used="json")]
Groups = Annotated[list[int], PlainValidator(unpack_groups), PlainSerializer(pack_groups, when_used="json")]
