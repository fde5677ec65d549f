import json
from pathlib import Path

import numpy as np
import pytest
import tiny
import transformers as hf

import robench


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
    by_seed = {
        (each.name, each.seed): each.totals["attack:guided"]["after-attack-accuracy"] for each in results.records
    }
    assert found["seeds"] == 2 and [each["on"] for each in found["comparisons"]] == ["near", "far", "attack guided"]
    expected = np.mean([by_seed[name, seed] - by_seed["clean-control", seed] for seed in (0, 1)])
    assert found["comparisons"][2]["difference"] == pytest.approx(expected) and not found["remarks"]
    assert robench.compare("untrained", name).summary["seeds"] == 2
    assert "two models and not two methods" in cli("compare", *results.paths[1:3]).stdout
    partial = robench.evaluate(suite=suite, only="near", out=Path("other")).path
    assert "far" in cli("compare", results.paths[0], partial, "--fail-if-worse", status=1).stderr
