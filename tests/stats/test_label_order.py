import numpy as np
import pytest

from robench.errors import InputError
from robench.stats.label_order import check_label_order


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
