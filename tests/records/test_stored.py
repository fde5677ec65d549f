"""What users stored with a release opens whole. A new format adds a folder under stored/, and changes none."""

import json
import shutil
from pathlib import Path

import pytest

from robench.config.base import flatten, portable
from robench.config.suite import load_suite
from robench.records.folder import read_record

STORED = Path(__file__).parents[1] / "stored"
each_format = pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)


@each_format
def test_a_records_outcomes_give_the_figures_that_it_states(folder):
    stated, record = json.loads((folder / "record.json").read_text())["totals"], read_record(folder / "record.json")
    computed = {key: outcomes.totals() for key, outcomes in record.outcomes.items()}
    if folder.name == "format-1":
        stated = json.loads(json.dumps(stated).replace("robust-accuracy", "after-attack-accuracy"))
    assert flatten(stated).items() <= flatten(computed).items()


@each_format
def test_a_record_reaches_the_leaderboard(folder, cli):
    accuracy = json.loads((folder / "record.json").read_text())["totals"]["set:near"]["accuracy"]
    Path("results").mkdir()
    shutil.copy(folder / "record.json", "results")
    cli("leaderboard")
    assert f"| {100 * accuracy:.1f} [" in Path("results/README.md").read_text()


@each_format
def test_a_suite_file_means_what_it_meant_when_its_record_was_made(folder):
    meant = json.loads((folder / "record.json").read_text())["settings"]
    suite, _ = load_suite(str(folder / "suite.yaml"), None, {})
    assert flatten(meant).items() <= flatten(portable(suite)).items()
    assert load_suite(str(folder / "suite.yaml"), "larger", {})[0].attacked_rows == 12


def leaves(node):
    if isinstance(node, dict):
        return {leaf for value in node.values() for leaf in leaves(value)}
    if isinstance(node, list) and node and isinstance(node[0], dict):
        return leaves(dict(enumerate(node)))
    return (
        set()
        if node in (None, [])
        else {repr([float(item) if type(item) is int else item for item in node] if isinstance(node, list) else node)}
    )


def test_no_value_of_format_1_is_lost():
    stored = json.loads((STORED / "format-1/record.json").read_text())
    assert leaves(stored) <= leaves(read_record(STORED / "format-1/record.json").model_dump())


def test_the_columns_of_format_1_keep_their_rows():
    stored, record = (
        json.loads((STORED / "format-1/record.json").read_text()),
        read_record(STORED / "format-1/record.json"),
    )
    for key, outcomes in record.outcomes.items():
        assert outcomes.ids == stored["outcomes"][key]["ids"]
        assert outcomes.columns.items() <= stored["outcomes"][key]["columns"].items()
