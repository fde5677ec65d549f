import functools
import hashlib
import http.server
import json
import random
import re
import threading
from collections import Counter

import pytest
import tiny

from robench.config.source import Source
from robench.config.suite import load_suite
from robench.data import demo
from robench.data.draws import draw, groups, take_share
from robench.data.labels import name_model_labels
from robench.data.rows import load_rows
from robench.data.sets import load_sets
from robench.errors import InputError, Problems

NO_WORD = r"\W"
SPANS = [(0, None), (0, 3), (1, 4), (2, None), (1, 2)]


def padded(example):
    return f" {' '.join(re.findall(r'[^ ]+', re.sub(NO_WORD, ' ', example.fields[0].lower())))} "


def source(path, **options):
    return Source(**{"file": path, "text": "text", "label": "label", **options})


def test_unlabelled_rows_are_dropped_and_counted(write_csv):
    path = write_csv("a.csv", [("a", "1"), ("b", "-1"), ("c", ""), ("d", "0.0"), ("e", "-1.0")])
    rows = load_rows(source(path, label_map={0: "Negative", 1: "positive"}), tiny.LABELS)
    assert sorted(each.label for each in rows.examples) == tiny.LABELS
    assert rows.counts == {"read": 5, "unlabelled": 3}


def test_minus_one_is_a_label_where_the_map_says_so(write_csv):
    path = write_csv("a.csv", [("a", "1"), ("b", "-1")])
    assert len(load_rows(source(path, label_map={-1: "negative", 1: "positive"}), tiny.LABELS)) == 2


def test_a_limit_is_stratified_and_does_not_depend_on_row_order(write_csv):
    rows = [(f"text {number}", tiny.LABELS[number >= 75]) for number in range(100)] * 2
    drawn = []
    for order in (rows, random.Random(0).sample(rows, len(rows))):
        own = source(write_csv("a.csv", order))
        drawn.append(draw(load_rows(own, tiny.LABELS), 20, own))
    assert [each.id for each in drawn[0].examples] == [each.id for each in drawn[1].examples]
    assert Counter(each.label for each in drawn[0].examples) == {"negative": 15, "positive": 5}
    assert len({each.id for each in drawn[0].examples}) == 20


def test_pairs_are_drawn_whole(write_csv):
    rows = [(f"{label} {pair}", label, pair) for pair in range(30) for label in tiny.LABELS]
    own = source(write_csv("a.csv", rows, ("text", "label", "pair")), group="pair", paired=True)
    drawn = draw(load_rows(own, tiny.LABELS), 10, own)
    assert list(Counter(each.tags["pair"] for each in drawn.examples).values()) == [2] * 5


def test_shares_keep_duplicates_together_and_lose_no_row(write_csv):
    rows = tiny.reviews(60)
    path = write_csv("a.csv", rows + [(text.upper() + "!", label) for text, label in rows[:30]])
    sources = [source(path, share=share) for share in ((0, 0.6), (0.6, 0.75), (0.75, 1))]
    parts = [take_share(load_rows(each, tiny.LABELS), each).examples for each in sources]
    texts = [{each.fields[0].lower().rstrip("!.") for each in part} for part in parts]
    assert sum(map(len, parts)) == 90 and sum(map(len, texts)) == len(set().union(*texts)) == 60


def test_no_phrase_of_a_sentence_stands_on_both_sides(write_csv):
    rows = [(" ".join(text.split()[start:end]), label) for text, label in tiny.reviews(60) for start, end in SPANS]
    path = write_csv("a.csv", rows)
    sources = [source(path, share=share, phrases=True) for share in ((0, 0.7), (0.7, 1))]
    first, second = (
        {padded(each) for each in take_share(load_rows(own, tiny.LABELS), own).examples} for own in sources
    )
    assert len(first) > len(second) > 18 and not any(a in b or b in a for a in first for b in second)


@pytest.mark.parametrize("name", ["sst2-ood", "sst2-adversarial"])
@pytest.mark.parametrize(("settings", "least"), [({}, (19_000, 450)), ({"pins": None}, (55_000, 500))])
def test_no_validation_row_of_sst2_holds_or_lies_in_a_training_row(shared_data, name, settings, least):
    suite = load_suite(name, None, settings)[0]
    sets = load_sets(suite, ["train", "validation"], Problems())
    train, validation = ({padded(each) for each in sets.whole[part].examples} for part in ("train", "validation"))
    assert len(train) > least[0] and len(validation) > least[1]
    for inner, outer in ((train, validation), (validation, train)):
        text = "\n".join(outer)
        assert not any(phrase in text for phrase in inner)


def test_fever_is_read_from_the_files_that_its_message_names(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBENCH_DATA", str(tmp_path))
    suite = load_suite("fever-shortcut", None, {})[0]
    with pytest.raises(InputError, match=r"FeverSymmetric.*files/fever/fever.train.jsonl"):
        load_rows(suite.train, suite.labels)
    (tmp_path / "files/fever").mkdir(parents=True)
    row = {"id": "1", "claim": "Bo sings .", "evidence": "Bo is a singer .", "gold_label": "SUPPORTS", "weight": 0}
    (tmp_path / "files/fever/fever.train.jsonl").write_text(json.dumps(row))
    assert load_rows(suite.train, suite.labels).examples[0][1:3] == (("Bo is a singer.", "Bo sings."), "supports")


def test_rows_that_share_a_text_are_related_unless_it_is_a_fixed_prompt(write_csv):
    rows = [(f"premise {number // 2}", "It is good.", tiny.LABELS[number % 2]) for number in range(40)]
    own = source(write_csv("a.csv", rows, ("a", "b", "label")), text=["a", "b"])
    assert list(Counter(groups(load_rows(own, tiny.LABELS).examples, own)).values()) == [2] * 20


def test_model_classes_need_names():
    with pytest.raises(InputError, match="--model-labels 0=NAME,1=NAME"):
        name_model_labels(["LABEL_0", "LABEL_1"], {})
    assert name_model_labels(["LABEL_0", "LABEL_1"], {"label_1": "Good", "0": "bad"}) == ["bad", "good"]


def test_keys_are_all_names_or_all_indices_where_classes_are_numbered():
    assert name_model_labels(list("123"), dict(zip("012", "abc", strict=True))) == list("abc")
    assert name_model_labels(list("123"), dict(zip("123", "abc", strict=True))) == list("abc")
    assert name_model_labels(list("123"), {"1": "a"}) == list("a23")
    with pytest.raises(InputError, match="mixes indices and names"):
        name_model_labels(list("123"), {"0": "a", "3": "c"})


def test_a_published_file_is_downloaded_once_and_checked(tmp_path, write_csv, monkeypatch):
    monkeypatch.delenv("ROBENCH_DATA", raising=False)
    write_csv("served.csv", tiny.reviews(6))
    checksum = hashlib.sha256((tmp_path / "served.csv").read_bytes()).hexdigest()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        published = {"folder": "own", "url": f"http://127.0.0.1:{server.server_port}"}
        with pytest.raises(InputError, match="SHA-256"):
            load_rows(source("served.csv", published={**published, "sha256": ["0" * 64]}), tiny.LABELS)
        good = source("served.csv", published={**published, "sha256": [checksum]})
        assert len(load_rows(good, tiny.LABELS)) == 6
        server.shutdown()
    assert len(load_rows(good, tiny.LABELS)) == 6


def test_no_demo_template_stands_in_two_splits():
    premises = [premise for templates in demo.TEMPLATES.values() for premise in {each[0] for each in templates}]
    assert len(premises) == len(set(premises))


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("nli-ood", {"mnli-matched": 9815, "anli": 3200, "diagnostics": 1104, "hans": 30000, "fever-symmetric": 717}),
        ("sentiment-ood", {"tweeteval": 12284, "imdb": 25000, "fiqa": 674, "stock-tweets": 1300, "phrasebank": 4846}),
        ("sst2-ood", {"sst2": 872, "advglue": 131, "imdb-contrast": 976, "imdb-counterfactual": 976}),
    ],
)
def test_shipped_suites_load_their_published_rows(shared_data, name, sizes):
    suite, problems = load_suite(name, None, {"pins": None})[0], Problems()
    sets = load_sets(suite, suite.sources, problems)
    assert not problems.messages and {each: len(sets.whole[each]) for each in sizes} == sizes
    held_out = {example.fields for each, rows in sets.whole.items() if each != "train" for example in rows.examples}
    assert held_out.isdisjoint(example.fields for example in sets.whole["train"].examples)
