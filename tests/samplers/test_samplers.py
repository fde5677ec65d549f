import numpy as np
import pytest

from robench.registry import samplers
from robench.samplers import Pool, select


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


def test_balanced_classes_take_turns_until_one_runs_out():
    scores, labels = [9, 8, 7, 6, 5, 4, 3], "aaaabbc"
    assert select(scores, 7, 5, labels=labels) == [0, 4, 6, 1, 5] and select(scores, 7, 3, {0}, labels) == [1, 4, 6]
