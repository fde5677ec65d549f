"""robench replaces or deletes only what it wrote, and copies only the columns that it needs."""

import errno
import json
import os
import shutil
import zipfile
from pathlib import Path

import datasets
import pandas as pd
import pytest
import tiny

import robench
from robench import registry
from robench.engine.store import Store
from robench.errors import InputError
from robench.text import lexicons

COLUMNS = {"text": "text", "label": "label"}


@pytest.fixture
def commands(suite, model, reviews):
    robench.run(suite, baseline="untrained")
    own = ["--model", model, "--data", reviews, "--text", "text", "--label", "label"]
    generate = ["generate", *own, "--generator", "typos", "--set", "judge=none", "--out"]
    export, report = ["leaderboard", "--export"], ["report", "--cases", 0, "--out"]
    return {".jsonl": generate, ".html": report, ".yaml": ["init", *own, "--force", "--out"]} | dict.fromkeys(
        (".csv", ".json", ".tex"), export
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.jsonl", '{"id": 1, "text": "mine", "label": "positive"}\n'),
        ("paper.tex", "% Needs the package amsmath\n"),
        ("mine.csv", "suite,preset,score\na,b,1\n"),
        ("mine.json", '[\n {\n  "suite": "mine"\n }\n]'),
        ("index.html", '<p>A report has <meta name="generator" content="robench">'),
        ("compose.yaml", "services: {}\n"),
    ],
)
def test_a_file_is_replaced_only_if_robench_wrote_it_and_keeps_its_mode(cli, commands, name, content):
    path = Path(name)
    path.write_text(content)
    assert "would be overwritten" in cli(*commands[path.suffix], name, status=2).stderr and path.read_text() == content
    path.unlink()
    cli(*commands[path.suffix], name)
    path.chmod(0o600)
    cli(*commands[path.suffix], name)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "old", "new"), [("a.tex", r"\toprule", r"\hline"), ("a.jsonl", '"edited": ["', '"edited": ["Oh, ')]
)
def test_an_output_that_someone_has_worked_on_is_theirs(cli, commands, name, old, new):
    cli(*commands[Path(name).suffix], name)
    Path(name).write_text(Path(name).read_text().replace(old, new, 1))
    cli(*commands[Path(name).suffix], name, status=2)


def test_a_checkpoints_own_files_are_safe(cli, commands, model):
    shutil.copytree(model, "checkpoint")
    cli(*commands[".jsonl"], "checkpoint/config.json", status=2)


def test_fetch_replaces_no_file_of_the_users(write_suite, tmp_path, monkeypatch):
    monkeypatch.setenv("ROBENCH_DATA", str(tmp_path / "here"))
    for root, text in (("here", "text,label\n"), ("bundle/data", "mine")):
        Path(root, "files/set").mkdir(parents=True)
        Path(root, "files/set/a.csv").write_text(text)
    suite = write_suite(tests={"near": {"file": "a.csv", "published": {"folder": "set"}, **COLUMNS}})
    with pytest.raises(InputError, match="would be overwritten"):
        robench.fetch(suite, "bundle")


def test_fetch_brings_the_lexicon_of_the_standard_test(write_suite, nltk_data):
    suite = write_suite(attacks=["standard"], agreement={"rows": 0}, method={"generator": "standard"}, lexicon="nltk")
    assert list(Path(robench.fetch(suite, "bundle")["NLTK_DATA"]).glob("corpora/wordnet*"))


def test_pruning_spares_folders_that_only_look_like_the_stores(cli, suite):
    robench.run(suite, trainer="clean", controls=False)
    theirs = [Store().path(section, "ab" * 12) / "notes.txt" for section in ("models", "stages", "checkpoints")]
    for path in (*theirs, Store().path("runs", "ab" * 12 + ".json")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("{}")
    cli("cache", "prune", "--all")
    assert {path for path in Store().root.rglob("*") if path.is_file()} == {*theirs, path}


@pytest.mark.parametrize("kind", [pd.DataFrame, datasets.Dataset.from_list])
def test_data_in_memory_is_copied_in_part_for_its_owner_and_pruned(cli, model, kind):
    data = kind([{"text": text, "label": label, "email": "a@b.example"} for text, label in tiny.reviews(8)])
    robench.evaluate(model, data, **COLUMNS)
    (copy,) = Store().root.rglob("*.parquet")
    assert list(pd.read_parquet(copy)) == ["text", "label"] and not copy.stat().st_mode & 0o077
    cli("cache", "prune")
    assert not copy.exists()


def test_a_suite_of_things_in_memory_outlasts_the_store(model):
    opened, rows = robench.load(model).classifier, pd.DataFrame(tiny.reviews(60), columns=["text", "label"])
    path = robench.init(
        opened.network, tokenizer=opened.tokenizer, train=rows[:40], test=rows[40:], out="made/suite.yaml", **COLUMNS
    )
    shutil.rmtree(Store().root)
    moved = path.parent.rename("moved")
    assert robench.evaluate(suite=moved / "suite.yaml", only="data").sets["data"]["accuracy"] == 1
    assert [bool(copy.stat().st_mode & 0o077) for copy in moved.rglob("*.parquet")] == [False, False]


def test_more_explained_rows_are_not_served_from_fewer(write_suite, tmp_path, monkeypatch):
    def agreement(rows):
        suite = write_suite(attacked_rows=30, agreement={"rows": rows, "explainer": "attention", "on_attack": True})
        return robench.evaluate(suite=suite).record.outcomes["agreement on attack:attention"]

    agreement(3)
    after_fewer = agreement(30)
    monkeypatch.setenv("ROBENCH_CACHE", str(tmp_path / "new"))
    assert after_fewer == agreement(30) and len(after_fewer.ids) == 30


def test_paths_that_end_alike_are_two_methods(suite):
    @registry.samplers.register("scored", needs=[])
    def scored(pool, *, path: str):
        return [("/a/" in path) * len(text) for (text,) in pool.texts]

    settings = {"sampler.path": ["/runs/a/best", "/runs/b/best"]}
    first, second = robench.run(suite, sampler="scored", trainer="clean", controls=False, settings=settings).records
    assert first.method_id != second.method_id and first.rounds[0].sampled != second.rounds[0].sampled


def test_a_damaged_copy_of_a_model_in_memory_is_written_again(model, reviews):
    opened = robench.load(model).classifier
    options = {"tokenizer": opened.tokenizer, **COLUMNS}
    robench.evaluate(opened.network, reviews, **options)
    (weights,) = Store().root.glob("models/*/*/model.safetensors")
    weights.write_bytes(weights.read_bytes()[:-20_000] + bytes(20_000))
    assert robench.evaluate(opened.network, reviews, **options).sets["reviews"]["accuracy"] == 1


def test_a_citation_does_not_decide_the_table(suite):
    changes = [{}, {"tests.near.citation": "Someone 2020", "validation.licence": "CC0", "notice": "Read this."}]
    assert len({robench.evaluate(suite=suite, settings=each).record.table_id for each in changes}) == 1


def test_nltk_data_counts_by_content_however_it_is_unpacked(monkeypatch, tmp_path):
    import nltk

    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    Path("corpora").mkdir()
    with zipfile.ZipFile("corpora/stopwords.zip", "w") as archive:
        archive.writestr("stopwords/english", "the\n")
    zipped = lexicons.NltkLexicon().require(["stopwords"])
    shutil.unpack_archive("corpora/stopwords.zip", "corpora")
    assert lexicons.NltkLexicon().require(["stopwords"]) == zipped
    Path("corpora/stopwords/english").write_text("a\n")
    assert lexicons.NltkLexicon().require(["stopwords"]) != zipped


def refuse_writes(monkeypatch, folder, code):
    """Permissions do not bind root, so the system's answer is given here."""

    def refusing(function):
        def call(path, *arguments, **options):
            if Path(path).absolute().is_relative_to(folder):
                raise OSError(code, os.strerror(code))
            return function(path, *arguments, **options)

        return call

    for owner, name in ((os, "utime"), (Path, "write_text"), (Path, "write_bytes"), (Path, "touch")):
        monkeypatch.setattr(owner, name, refusing(getattr(owner, name)))


def test_a_read_only_store_serves_the_run_that_it_holds_and_names_the_mend_for_another(suite, monkeypatch):
    first = robench.run(suite)
    refuse_writes(monkeypatch, Store().root, errno.EROFS)
    assert robench.run(suite, out="again").records == first.records
    with pytest.raises(InputError, match="Set ROBENCH_CACHE"):
        robench.run(suite, seeds=1)


def test_a_full_disk_under_review_is_one_message(monkeypatch, tmp_path):
    Path("edits.jsonl").write_text(json.dumps({"original": ["a"], "edited": ["b"], "label": "positive"}))
    refuse_writes(monkeypatch, tmp_path, errno.ENOSPC)
    with pytest.raises(InputError, match=r"^The disk is full, so review\.xlsx"):
        robench.review("edits.jsonl", out="review.xlsx")
