from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binomtest, ttest_1samp
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef

from robench.config.record import Outcomes
from robench.errors import InputError
from robench.generators.driver import OUTCOMES
from robench.metrics import mean
from robench.metrics.definitions import constant_class, macro_f1, r3, totals
from robench.metrics.intervals import difference, estimate, measure
from robench.metrics.label_order import check_label_order
from robench.registry import samplers
from robench.samplers import Pool, select


def outcomes(kind="predictions", groups=None, about=None, **columns):
    size = len(columns["gold"])
    return Outcomes(
        kind=kind,
        rows_digest="",
        about=about or {"report": ["r3"]},
        levels={"gold": list("abc"), "outcome": list(OUTCOMES)},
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
    assert totals(outcomes(gold=gold, predicted=predicted)) == pytest.approx(expected, abs=1e-6)


def test_attack_metrics_by_hand():
    ends = [OUTCOMES.index(each) for each in ("flipped", "flipped", "out-of-edits", "flipped", "not-flipped")]
    found = outcomes(
        "attack",
        gold=[0] * 5,
        predicted=[0, 0, 0, 1, 1],
        outcome=ends,
        edits=[1, 3, 2, 1, 0],
        words=[10] * 5,
        queries=[3, 4, 8, 9, 9],
    )
    assert totals(found) == pytest.approx(
        {
            "robust-accuracy": 1 / 5,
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
    assert (totals(found)["contrast-consistency"], totals(found)["accuracy"]) == (0.5, 0.75)


def test_a_constant_model_is_flagged_but_not_a_good_one_on_skewed_rows():
    gold = [0] * 97 + [1] * 3
    assert constant_class(outcomes(gold=gold, predicted=[0] * 100)) == "a"
    assert constant_class(outcomes(gold=gold, predicted=gold)) is None


@pytest.mark.parametrize("right", [0, 3, 250, 500])
def test_independent_rows_get_wilsons_interval(right):
    found = estimate([measure(mean(np.arange(500) < right), range(500))])
    assert found[1:] == pytest.approx(binomtest(right, 500).proportion_ci(method="wilson"), abs=5e-4)


def test_copies_of_a_row_do_not_narrow_the_interval():
    right = np.arange(100) < 70
    once, copied = measure(mean(right), range(100)), measure(mean(right.repeat(5)), np.arange(100).repeat(5))
    assert estimate([copied]) == pytest.approx(estimate([once]))


@pytest.mark.parametrize(
    ("groups", "size", "seeds", "seed_spread", "level"),
    [(200, 1, 1, 0, 0), (60, 5, 1, 0, 1), (200, 1, 1, 0, 3), (300, 2, 3, 0, 1), (300, 2, 3, 0.3, 1), (300, 2, 3, 1, 0)],
)
def test_intervals_cover_about_95_percent(groups, size, seeds, seed_spread, level):
    """Related rows share a difficulty, a method and its control share the rows, and each seed has its own luck."""
    rng, gain, numbers = np.random.default_rng(0), 0.3, np.arange(groups).repeat(size)
    population = rng.normal(level, np.hypot(1.5, seed_spread), 1_000_000)
    true_value, true_gain = expit(population + gain).mean(), (expit(population + gain) - expit(population)).mean()
    covered = []
    for _ in range(1000):
        ease = rng.normal(level, 1.5, groups).repeat(size)
        method, control = (
            [
                measure(mean(rng.random(len(ease)) < expit(ease + shift + luck)), numbers)
                for luck in rng.normal(0, seed_spread, seeds)
            ]
            for shift in (gain, 0)
        )
        alone, paired = estimate(method), difference(method, control)
        covered.append([alone.low <= true_value <= alone.high, paired.low <= true_gain <= paired.high])
    assert all(0.93 <= share <= 0.99 for share in np.mean(covered, axis=0))


def test_the_interval_of_r3_covers_about_95_percent():
    rng = np.random.default_rng(0)

    def sample(size):
        gold = rng.choice(3, size, p=[0.42, 0.35, 0.23])
        return gold, np.where(rng.random(size) < 0.4, gold, rng.choice(3, size))

    truth = matthews_corrcoef(*sample(500_000))
    found = [estimate([measure(r3(outcomes(gold=g, predicted=p)), range(300))]) for g, p in map(sample, [300] * 600)]
    assert 0.93 <= np.mean([each.low <= truth <= each.high for each in found]) <= 0.98


def test_the_detectable_difference_is_found_about_four_times_in_five():
    rng = np.random.default_rng(0)

    def trial(gain):
        method, control = (measure(mean(rng.random(400) < 0.5 + shift), range(400)) for shift in (gain, 0))
        return difference([method], [control])

    assert np.mean([trial(trial(0).detectable).low > 0 for _ in range(600)]) == pytest.approx(0.8, abs=0.05)


def test_a_wrong_label_order_is_noticed_but_not_a_weak_or_constant_model():
    rng, labels = np.random.default_rng(0), ["entailment", "neutral", "contradiction"]
    gold = rng.choice(3, 200, p=[0.8, 0.1, 0.1])
    for predicted in (gold, rng.choice(3, 200), np.full(200, 2)):
        check_label_order(predicted, gold, labels, "rows")
    with pytest.raises(InputError, match="--model-labels 0=contradiction,1=entailment,2=neutral"):
        check_label_order((gold + 1) % 3, gold, labels, "rows")


@pytest.mark.parametrize(("classes", "rows"), [(77, 50), (77, 200), (1000, 200), (1000, 400), (10, 20)])
def test_rightly_named_classes_raise_no_alarm_however_many(classes, rows):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        gold = rng.choice(classes, rows)
        predicted = np.where(rng.random(rows) < 0.4, gold, rng.choice(classes, rows))
        check_label_order(predicted, gold, [f"intent {number}" for number in range(classes)], "rows")


def test_the_interval_of_macro_f1_is_as_wide_as_the_rarest_class_implies():
    gold = np.array([0] * 1000 + [1] * 2)
    found = estimate([measure(macro_f1(outcomes(gold=gold, predicted=gold)), range(1002))])
    recalls = [binomtest(2, 2).proportion_ci(method=method).low for method in ("exact", "wilson")]
    exact, wilson = ((1 + 2 * recall / (1 + recall)) / 2 for recall in recalls)
    assert found.value == 1 and exact < found.low < wilson


@pytest.mark.parametrize(
    ("name", "expected"),
    [("margin", [0.96490, 0.00079]), ("least-confidence", [0.94410, 0.00075]), ("entropy", [0.99597, 0.00388])],
)
def test_samplers_give_luus_worked_examples(name, expected):
    probabilities = np.array([[0.2940, 0.3706, 0.3355], [0.9995, 0.00029, 0.00016], [1, 0, 0]])
    pool = Pool([("",)] * 3, ["a"] * 3, list("abc"), probabilities, np.random.default_rng(0), list)
    assert samplers[name].function(pool) == pytest.approx([*expected, 0], abs=1e-4)


def test_selection_takes_the_highest_breaks_ties_by_order_and_skips_earlier_rounds():
    assert select([1, 3, 3, 2, 3], 5, 3, taken={2}) == [1, 4, 3]


def test_the_mean_of_a_continuous_value_gets_students_interval():
    values = np.random.default_rng(0).normal(0.1, 0.02, 20)
    expected = ttest_1samp(values, 0).confidence_interval()
    assert estimate([measure(mean(values), range(20))])[1:] == pytest.approx(expected)


def test_the_correction_holds_false_alarms_over_all_pairs_to_5_percent():
    rng = np.random.default_rng(0)

    def any_alarm(comparisons):
        runs = [measure(mean(rng.random(200) < 0.5), range(200)) for _ in range(5)]
        found = (difference([a], [b], comparisons) for a, b in combinations(runs, 2))
        return any(each.low > 0 or each.high < 0 for each in found)

    assert np.mean([any_alarm(10) for _ in range(400)]) <= 0.06 < np.mean([any_alarm(1) for _ in range(400)])
