import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import f1_score

import robench
from robench.evaluation import accuracy
from robench.evaluation.outcomes import Outcomes
from robench.stats.intervals import measure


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


def test_many_classes_give_the_same_figure_and_interval_from_sparse_counts(monkeypatch):
    rng, classes = np.random.default_rng(0), [str(number) for number in range(300)]
    gold = rng.integers(300, size=900)
    predicted = np.where(rng.random(900) < 0.6, gold, rng.integers(300, size=900))
    columns, levels = {"gold": gold, "predicted": predicted}, {"gold": classes, "predicted": classes}
    rows = Outcomes(
        kind="", rows_digest="", ids=["0"] * 900, groups=np.arange(900) // 2, columns=columns, levels=levels
    )
    sparse = measure(accuracy.macro_f1(rows), rows.groups)
    assert sparse.value == pytest.approx(f1_score(gold, predicted, labels=np.unique(gold), average="macro"))
    assert accuracy.macro_f1(rows).within(gold < 9).terms.nnz <= 3 * 900
    monkeypatch.setattr(accuracy, "_FEW_CLASSES", 300)
    np.testing.assert_allclose(measure(accuracy.macro_f1(rows), rows.groups).deviations, sparse.deviations, atol=1e-12)
