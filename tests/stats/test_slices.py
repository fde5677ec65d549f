import numpy as np
import pytest
from scipy.stats import fisher_exact

from robench.evaluation.slices import Slice, candidate_slices
from robench.stats.slices import _p_values, weak_slices

RNG = np.random.default_rng(0)
WORDS = "film story actor scene music plot camera script ending dialogue but not never if".split()  # noqa: SIM905
TEXTS = [(" ".join(RNG.choice(WORDS, RNG.integers(2, 9))),) for _ in range(1000)]
COLUMNS = {
    "shop": [f"shop {number}" for number in RNG.integers(12, size=1000)],
    "price": list(map(str, RNG.random(1000))),
}
SLICES, ALONE = candidate_slices(TEXTS, COLUMNS, True), np.arange(1000)


def test_the_p_value_is_fishers():
    wrong = np.arange(100) % 7 < 1 + (np.arange(100) < 30) * 2
    table = [[wrong[:30].sum(), (~wrong[:30]).sum()], [wrong[30:].sum(), (~wrong[30:]).sum()]]
    assert _p_values(wrong, np.ones(100, bool), [np.arange(30)]) == pytest.approx(fisher_exact(table, "greater").pvalue)


def test_shuffled_errors_give_a_finding_in_at_most_one_file_of_twenty():
    wrong, rng = np.arange(1000) < 120, np.random.default_rng(1)
    assert len(SLICES) > 30
    assert np.mean([bool(weak_slices(rng.permutation(wrong), ALONE, SLICES)) for _ in range(300)]) <= 0.05


@pytest.mark.parametrize("planted", [Slice("column", "where shop is “shop 3”"), Slice("word", "with the word “music”")])
def test_a_planted_slice_is_found_and_nothing_that_repeats_it(planted):
    chance = np.where(np.isin(ALONE, SLICES[planted]), 0.4, 0.08)
    assert weak_slices(np.random.default_rng(2).random(1000) < chance, ALONE, SLICES) == [planted]


def test_copies_of_one_wrong_row_make_no_slice():
    wrong, slices = (ALONE < 40) | (ALONE % 10 == 0), {"copies": np.arange(40)}
    assert weak_slices(wrong, ALONE, slices) and not weak_slices(wrong, np.maximum(ALONE, 39), slices)


def test_no_rare_value_address_or_name_is_a_slices_title():
    columns = {
        "who": ["ann@example.org"] * 200 + ["+44 20 7946 0958"] * 200 + [f"Person {n // 20}" for n in range(600)]
    }
    texts = [(f"{text} Mark" if row % 2 else text,) for row, (text,) in enumerate(TEXTS)]
    titles = " ".join(name.description for name in candidate_slices(texts, columns, True)).lower()
    assert "withheld" in titles and not any(part in titles for part in ("ann@", "7946", "person", "mark”"))
