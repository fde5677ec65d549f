import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef

from robench.evaluation.accuracy import Predictions, macro_f1, r3
from robench.evaluation.attack import Attack
from robench.generators.driver import OUTCOMES
from robench.stats.intervals import estimate, measure


def outcomes(kind=Predictions, groups=None, about=None, **columns):
    size = len(columns["gold"])
    return kind(
        domain="in",
        counts={},
        truncated=0,
        rows_digest="",
        **about or {"report": ["r3"]},
        levels={"gold": list("abc"), "predicted": list("abc"), "outcome": list(OUTCOMES)},
        ids=list(map(str, range(size))),
        groups=groups or list(range(size)),
        columns={name: np.asarray(values).tolist() for name, values in columns.items()},
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=40))
def test_equal_to_scikit_learn(pairs):
    gold, predicted = zip(*pairs, strict=True)
    expected = {
        "accuracy": accuracy_score(gold, predicted),
        "macro-f1": f1_score(gold, predicted, labels=sorted(set(gold)), average="macro"),
        "r3": matthews_corrcoef(gold, predicted),
    }
    assert outcomes(gold=gold, predicted=predicted).totals() == pytest.approx(expected, abs=1e-6)


def test_attack_metrics_by_hand():
    ends = [OUTCOMES.index(each) for each in ("flipped", "flipped", "out-of-edits", "flipped", "not-flipped")]
    found = outcomes(
        Attack,
        gold=[0] * 5,
        predicted=[0, 0, 0, 1, 1],
        outcome=ends,
        edits=[1, 3, 2, 1, 0],
        words=[10] * 5,
        queries=[3, 4, 8, 9, 9],
    )
    assert found.totals() == pytest.approx(
        {
            "after-attack-accuracy": 1 / 5,
            "flip-rate": 3 / 5,
            "success-rate": 2 / 3,
            "flip-rate-when-wrong": 1 / 2,
            "words-changed": 0.2,
            "queries": 5,
        },
        abs=1e-6,
    )


def test_contrast_consistency_needs_both_rows_right():
    found = outcomes(gold=[0, 0, 1, 1], predicted=[0, 0, 1, 0], groups=[0, 1, 0, 1], about={"paired": True})
    assert (found.totals()["contrast-consistency"], found.totals()["accuracy"]) == (0.5, 0.75)


def test_a_constant_model_is_flagged_but_not_a_good_one_on_skewed_rows():
    gold = [0] * 97 + [1] * 3
    assert outcomes(gold=gold, predicted=[0] * 100).constant_class == "a"
    assert outcomes(gold=gold, predicted=gold).constant_class is None


def test_the_interval_of_r3_covers_about_95_percent():
    rng = np.random.default_rng(0)

    def sample(size):
        gold = rng.choice(3, size, p=[0.42, 0.35, 0.23])
        return gold, np.where(rng.random(size) < 0.4, gold, rng.choice(3, size))

    truth = matthews_corrcoef(*sample(500_000))
    found = [estimate([measure(r3(outcomes(gold=g, predicted=p)), range(300))]) for g, p in map(sample, [300] * 600)]
    assert 0.93 <= np.mean([each.low <= truth <= each.high for each in found]) <= 0.98


def test_the_interval_of_macro_f1_is_as_wide_as_the_rarest_class_implies():
    gold = np.array([0] * 1000 + [1] * 2)
    found = estimate([measure(macro_f1(outcomes(gold=gold, predicted=gold)), range(1002))])
    recalls = [binomtest(2, 2).proportion_ci(method=method).low for method in ("exact", "wilson")]
    exact, wilson = ((1 + 2 * recall / (1 + recall)) / 2 for recall in recalls)
    assert found.value == 1 and exact < found.low < wilson
