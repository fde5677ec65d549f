import json
from pathlib import Path

import numpy as np
import pytest
import tiny
import transformers as hf
from scipy.stats import ttest_rel

import robench
from robench.metrics import mean
from robench.metrics.decisions import decide
from robench.metrics.intervals import measure


def simulate(rng, rows, seeds, gain=0.0, seed_spread=0.02):
    """Two methods on rows that come in related threes. Each seed of each has a skill of its own."""
    groups = np.arange(rows) // 3
    ease = (0.6 + 0.3 * rng.uniform(-1, 1, rows))[groups]

    def runs(shift):
        return [
            measure(mean(rng.random(rows) < ease + shift + rng.normal(0, seed_spread)), groups) for _ in range(seeds)
        ]

    return runs(gain), runs(0)


@pytest.mark.parametrize(
    ("seeds", "seed_spread", "sets"), [(1, 0, 1), (1, 0, 5), (3, 0.02, 1), (3, 0.02, 5), (3, 0.06, 1)]
)
def test_false_alarms_stay_near_five_in_a_hundred(seeds, seed_spread, sets, monkeypatch):
    monkeypatch.setattr("robench.metrics.decisions._needed", lambda *_: [])  # it is the slow part, and decides nothing
    rng = np.random.default_rng(0)
    alarms = [
        any(decide(*simulate(rng, 300, seeds, 0, seed_spread), sets).verdict != "cannot tell" for _ in range(sets))
        for _ in range(600)
    ]
    print(f"false alarms: {np.mean(alarms):.3f}")
    assert np.mean(alarms) <= 0.065


def test_the_p_value_is_scipys_and_agrees_with_the_verdict():
    rng = np.random.default_rng(0)
    for shift in (0, 0.2, 0.3, -0.5):
        first, second = rng.normal(size=80), rng.normal(shift, size=80)
        found = decide(*([measure(mean(each), range(80))] for each in (second, first)), 3)
        assert found.p_value == pytest.approx(min(3 * ttest_rel(first, second).pvalue, 1), rel=1e-6)
        assert (found.p_value < 0.05) == (found.verdict != "cannot tell") == (not found.needed)
    assert found.verdict == "worse"


def test_the_rows_that_it_asks_for_tell_about_four_times_in_five():
    rng = np.random.default_rng(3)
    small = next(
        each
        for each in (decide(*simulate(rng, 150, 1, 0.06, 0), 1) for _ in range(99))
        if 0.05 < each.difference.value < 0.08
    )
    (needed,) = small.needed
    told = [
        decide(*simulate(rng, needed["rows"], 1, small.difference.value, 0), 1).verdict == "better" for _ in range(200)
    ]
    assert needed["seeds"] == 1 and 0.68 < np.mean(told) < 0.92


def test_it_asks_for_seeds_where_more_rows_cannot_help():
    rng = np.random.default_rng(0)
    (needed,) = decide(*simulate(rng, 30_000, 3, 0.02, 0.04), 1).needed
    assert needed["rows"] == 30_000 and needed["seeds"] > 3


def test_two_checkpoints_and_the_gate(cli, model, write_csv):
    network = hf.AutoModelForSequenceClassification.from_pretrained(model)
    network.classifier.bias.data[0] += 50
    tiny.save("broken", network, hf.AutoTokenizer.from_pretrained(model))
    data = write_csv("rows.csv", tiny.reviews(60, seed=1))
    good, bad, fewer = (
        robench.evaluate(each, data, text="text", label="label", limit=limit).path
        for each, limit in ((model, None), ("./broken", None), (model, 30))
    )
    (found,) = json.loads(cli("compare", good, bad, "--json").stdout)["comparisons"]
    assert (found["a"], found["b"], found["difference"], found["verdict"]) == (1, 0.5, -0.5, "worse")
    assert "broken is worse on rows" in cli("compare", good, "broken", "--fail-if-worse", status=1).stderr
    assert "better" in cli("compare", "./broken", good, "--fail-if-worse").stdout
    assert "cannot tell" in cli("compare", good, good, "--fail-if-worse").stdout
    assert "not measured on the same rows" in cli("compare", good, fewer, status=2).stderr
    assert "Did you mean 'broken'" in cli("compare", good, "brokn", status=2).stderr


def test_methods_are_paired_by_seed_and_a_missing_set_fails_the_gate(cli, suite):
    results = robench.run(suite, seeds=[0, 1], generator="typos")
    name = results.records[-1].name
    found = robench.compare("clean-control", name).summary
    by_seed = {(each.name, each.seed): each.totals["attack:guided"]["robust-accuracy"] for each in results.records}
    assert found["seeds"] == 2 and [each["on"] for each in found["comparisons"]] == ["near", "far", "attack guided"]
    expected = np.mean([by_seed[name, seed] - by_seed["clean-control", seed] for seed in (0, 1)])
    assert found["comparisons"][2]["difference"] == pytest.approx(expected) and not found["remarks"]
    assert robench.compare("untrained", name).summary["seeds"] == 2
    assert "two models and not two methods" in cli("compare", *results.paths[1:3]).stdout
    partial = robench.evaluate(suite=suite, only="near", out=Path("other")).path
    assert "far" in cli("compare", results.paths[0], partial, "--fail-if-worse", status=1).stderr
