"""What users stored with a release opens whole. A new format adds a folder under stored/, and changes none."""

import json
import shutil
from pathlib import Path

import pytest

from robench.config.base import flatten, portable
from robench.config.suite import load_suite
from robench.reporting.records import read_record

pytestmark = pytest.mark.parametrize(
    "folder", sorted((Path(__file__).parent / "stored").iterdir()), ids=lambda folder: folder.name
)


def test_a_record_opens_whole_and_reaches_the_leaderboard(folder, cli):
    stored = json.loads((folder / "record.json").read_text())
    assert flatten(stored).items() <= flatten(read_record(folder / "record.json").model_dump(mode="json")).items()
    Path("results").mkdir()
    shutil.copy(folder / "record.json", "results")
    cli("leaderboard")
    assert f"| {100 * stored['totals']['set:near']['accuracy']:.1f} [" in Path("results/README.md").read_text()


def test_a_suite_file_means_what_it_meant_when_its_record_was_made(folder):
    meant = json.loads((folder / "record.json").read_text())["settings"]
    suite, _ = load_suite(str(folder / "suite.yaml"), None, {})
    assert flatten(meant).items() <= flatten(portable(suite)).items()
    assert load_suite(str(folder / "suite.yaml"), "larger", {})[0].attacked_rows == 12
