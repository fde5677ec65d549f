import numpy as np
import pytest
from scipy.stats import ttest_rel

from robench.metrics import mean
from robench.stats.decisions import decide
from robench.stats.intervals import measure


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
    monkeypatch.setattr("robench.stats.decisions._needed", lambda *_: [])  # it is the slow part, and decides nothing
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
