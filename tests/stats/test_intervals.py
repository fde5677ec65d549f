from itertools import combinations

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest, ttest_1samp

from robench.metrics import mean
from robench.stats.intervals import difference, estimate, measure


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
    assert all(0.935 <= share <= 0.98 for share in np.mean(covered, axis=0))


def test_the_detectable_difference_is_found_about_four_times_in_five():
    rng = np.random.default_rng(0)

    def trial(gain):
        method, control = (measure(mean(rng.random(400) < 0.5 + shift), range(400)) for shift in (gain, 0))
        return difference([method], [control])

    assert np.mean([trial(trial(0).detectable).low > 0 for _ in range(600)]) == pytest.approx(0.8, abs=0.05)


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
