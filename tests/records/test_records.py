import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import robench
from robench.errors import InputError
from robench.evaluation import packing
from robench.records.record import Record

NUMBERS = st.integers(-(10**9), 10**9).map(lambda number: number / 10**5) | st.integers(0, 70_000) | st.none()


@given(st.lists(NUMBERS, min_size=1))
def test_packed_numbers_come_back_the_same(numbers):
    assert packing.unpack_numbers(packing.pack_numbers(numbers)) == numbers


@given(st.lists(st.text("0123456789abcdef", min_size=7, max_size=7)).map(sorted))
def test_packed_ids_come_back_the_same(ids):
    assert packing.unpack_ids(packing.pack_ids(ids)) == ids


@given(st.lists(st.integers(0, 300), min_size=1))
def test_packed_groups_join_the_same_rows(groups):
    back = packing.unpack_groups(packing.pack_groups(packing.unpack_groups(groups)))
    assert [[a == b for a in back] for b in back] == [[a == b for a in groups] for b in groups]


def test_a_record_with_any_key_missing_is_one_message(suite):
    (path,) = robench.run(suite, controls=False).paths
    whole = json.loads(path.read_text())
    for key in whole:
        path.write_text(json.dumps({name: value for name, value in whole.items() if name != key}))
        with pytest.raises(InputError, match=f"is not a robench record.*{key}"):
            Record.read(path)


def test_a_damaged_column_is_one_message(suite):
    (path,) = robench.run(suite, baseline="untrained").paths
    path.write_text(path.read_text().replace('"zlib":"', '"zlib":"AAAAA'))
    with pytest.raises(InputError, match="is not a robench record"):
        Record.read(path)


def test_a_record_is_exported_whatever_its_ids_and_without_a_store(write_suite, model, monkeypatch):
    """Format 1 made its ids in another way."""
    Path("checkpoint").symlink_to(model)
    results = robench.run(write_suite(attacks=[], agreement={"rows": 0}), trainer="clean", controls=False)
    content = json.loads(results.paths[0].read_text())
    content["settings"]["model"] = "checkpoint"
    results.paths[0].write_text(json.dumps(content | dict.fromkeys(("run_id", "table_id", "method_id"), "0" * 24)))
    monkeypatch.setenv("ROBENCH_CACHE", "elsewhere")
    exported = Record.read(robench.export(results.paths[0], "out") / "record.json")
    assert exported.rounds == results.records[0].rounds
