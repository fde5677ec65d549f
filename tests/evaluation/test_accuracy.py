import json
from pathlib import Path

import pytest

import robench


@pytest.mark.parametrize(
    ("rule", "probabilities", "label"),
    [
        ({"fold": {"b": "not a", "c": "not a"}}, [0.40, 0.35, 0.25], "a"),
        ({"fold": {"b": "not a", "c": "not a"}}, [0.3, 0.2, 0.5], "not a"),
        ({"among": ["a", "c"]}, [0.1, 0.7, 0.2], "c"),
    ],
)
def test_a_set_with_fewer_classes_follows_the_models_own_choice(write_csv, rule, probabilities, label):
    rows = {"file": write_csv("rows.csv", [("a text", label)]), "text": "text", "label": "label"}
    suite = {"model": "none", "labels": list("abc"), "attacks": [], "tests": {"rows": rows | rule}}
    Path("suite.yaml").write_text(json.dumps(suite))
    evaluation = robench.evaluate(lambda texts: [probabilities], suite="suite.yaml", labels=list("abc"))
    assert evaluation.sets["rows"]["accuracy"] == 1
