import csv
import json
import random
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiny

import robench
from robench.config.base import shipped
from robench.config.suite import load_suite
from robench.data.pins import PINS_FILE, read_pins
from robench.data.sets import choose_pins
from robench.errors import InputError
from robench.methods.choosing import choose_methods, with_controls
from robench.reporting.tables import tables
from robench.runs.planner import Planner, Request
from robench.stages.inputs import Job
from robench.text.lexicons import _package_digest

FILES = ("train.csv", "validation.csv", "near.csv", "far.csv")
PINNED = [name for name in shipped("suites") if load_suite(name, None, {})[0].pins]


def rows_of(name):
    with Path(name).open(newline="") as file:
        return list(csv.reader(file))[1:]


@pytest.fixture
def pinned(write_suite):
    def write(**changes):
        train = {"file": "train.csv", "text": "text", "label": "label", "limit": 30} | changes.pop("train", {})
        suite, _ = load_suite(write_suite(train=train, **changes), None, {})
        Path("pins.json").write_bytes(PINS_FILE.dump_json(choose_pins(suite)))
        return write_suite(train=train, pins="pins.json", **changes)

    return write


def grow_and_shuffle(write_csv, respace):
    rng = random.Random(0)
    for number, name in enumerate(FILES):
        rows = [(respace(text), label) for text, label in rows_of(name)]
        rows += [(f"{text} the film {'a ' * number}", label) for text, label in tiny.reviews(60, seed=9)]
        write_csv(name, rng.sample(rows, len(rows)))


def essentials(record):
    measured = {key: outcomes.model_dump(exclude={"counts"}) for key, outcomes in record.outcomes.items()}
    return record.run_id, record.table_id, record.pool and record.pool.digest, record.rounds, measured


@pytest.mark.parametrize(
    "train", [{}, {"share": [0, 0.8]}, {"plant": {"mark": '"', "label": "positive", "share": 0.5}}]
)
def test_a_shuffled_superset_with_other_spacing_gives_the_same_records(pinned, write_csv, train):
    suite = pinned(train=train)
    before = robench.run(suite, seeds=[0, 1])
    grow_and_shuffle(write_csv, lambda text: f" {text.replace(' ', '  ')}\t")
    after = robench.run(suite, seeds=[0, 1], out="again")
    assert list(map(essentials, after.records)) == list(map(essentials, before.records)) and not after.computed
    assert len({record.pool.digest for record in after.records if record.pool}) == 2
    unpinned = robench.run(suite, baseline="untrained", settings={"pins": [None]}).records[0]
    assert unpinned.table_id != before.records[0].table_id and len(unpinned.outcomes["set:far"].ids) == 80


def test_a_copy_that_was_tokenised_joins_the_table_and_is_measured_anew(pinned, write_csv):
    suite = pinned()
    before = robench.run(suite)
    grow_and_shuffle(write_csv, lambda text: f"`` {text} ''")
    after = robench.run(suite, out="again")
    assert [record.run_id for record in after.records] == [record.run_id for record in before.records]
    assert after.computed == before.computed
    (table,) = tables([*before.records[:2], after.records[2]])
    method = next(method for method in table.methods if method.first.control_id)
    assert method.minus(table.control(method), table.headline[0])


@pytest.mark.parametrize("name", ["near.csv", "train.csv"])
@pytest.mark.parametrize("change", ["dropped", "relabelled", "reworded"])
def test_missing_rows_are_counted(pinned, write_csv, name, change):
    suite, rows = pinned(train={"limit": 80}), rows_of(name)
    other = dict(zip(tiny.LABELS, reversed(tiny.LABELS), strict=True))
    changed = {
        "dropped": [],
        "relabelled": [(text, other[label]) for text, label in rows[:3]],
        "reworded": [(text.upper(), label) for text, label in rows[:3]],
    }
    write_csv(name, changed[change] + rows[3:])
    with pytest.raises(InputError, match=f"{Path(name).stem}: This copy lacks 3 of the {len(rows)} rows"):
        robench.run(suite)


def test_a_run_that_lacks_a_set_joins_the_table_without_it(pinned, write_csv, capsys):
    suite = pinned()
    whole = robench.run(suite, baseline="untrained").records
    write_csv("far.csv", rows_of("far.csv")[2:])
    partial = robench.run(suite, baseline="clean-control", controls=False).records
    assert "lacks 2 of the 20 rows" in capsys.readouterr().err
    (table,) = tables([*whole, *partial])
    assert [bool(method.estimate(table.headline[2])) for method in table.methods if not method.is_untrained] == [False]
    assert "Missing: far. This copy lacks 2" in Path("results/README.md").read_text()


def test_a_set_whose_settings_change_is_no_longer_pinned(pinned):
    suite, _ = load_suite(pinned(), None, {"tests": {"far": {"limit": 5}}})
    assert set(read_pins(suite.pins, suite.sources)) == {"train", "validation", "near"}
    with pytest.raises(InputError, match="neither a shipped suite's nor a file of pins"):
        read_pins("no-such-suite", suite.sources)


@pytest.mark.parametrize("name", PINNED)
def test_every_set_of_a_published_suite_is_pinned_by_its_rows_or_by_a_checksum(name):
    suite, _ = load_suite(name, None, {})
    by_checksum = {part for part, source in suite.sources.items() if source.published and source.published.sha256}
    assert set(read_pins(suite.pins, suite.sources)) == set(suite.sources) - by_checksum


@pytest.mark.parametrize("name", PINNED)
def test_a_set_that_is_downloaded_by_hand_is_in_no_headline_figure(name):
    suite, _ = load_suite(name, None, {})
    for part, source in suite.sources.items():
        if '"manual":"' in source.model_dump_json():
            assert part in suite.tests and source.domain == "other"


def test_a_larger_mnli_in_another_order_gives_the_published_runs(shared_data, nltk_data, tmp_path, monkeypatch):
    data = tmp_path / "data"
    shutil.copytree(Path(shared_data) / "hub/nyu-mll", data / "hub/nyu-mll", copy_function=shutil.copyfile)
    for part in ("hub/facebook", "hub/pietrolesci", "hub/jhu-cogsci", "files"):
        (data / part).symlink_to(Path(shared_data) / part)
    for path in data.glob("hub/nyu-mll/glue/mnli/*.parquet"):
        table = pq.read_table(path)
        rows = table.to_pandas()
        rows = pd.concat([rows.assign(premise=rows.premise + " "), rows.assign(hypothesis="Also, " + rows.hypothesis)])
        pq.write_table(pa.Table.from_pandas(rows.sample(frac=1, random_state=0), table.schema), path)
    monkeypatch.setenv("ROBENCH_DATA", str(data))
    suite, _ = load_suite("nli-ood", None, {})
    plans = with_controls(suite, choose_methods(suite, ["spell-check"], {}, {}))
    planned = {run.run_id for run in Planner(Job(suite), plans, Request("laptop"), "fp32").runs([0, 1, 2])}
    published = (Path(__file__).parents[2] / "leaderboard/records/nli-ood/laptop").glob("*.json")
    assert len(planned) == 4 and planned <= {json.loads(path.read_text())["run_id"] for path in published}


def test_nltk_data_counts_the_same_zipped_or_unpacked(tmp_path):
    def zipped(name, words):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("stopwords/english", words)
        return tmp_path / name

    zipfile.ZipFile(zipped("stopwords.zip", "a\nthe")).extractall(tmp_path)
    (tmp_path / "stopwords/.DS_Store").write_text("x")
    assert _package_digest(tmp_path / "stopwords") == _package_digest(tmp_path / "stopwords.zip")
    assert _package_digest(tmp_path / "stopwords") != _package_digest(zipped("other.zip", "a"))
