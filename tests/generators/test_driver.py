import numpy as np
import pytest
import tiny

from robench.data.rows import Example
from robench.generators.driver import Models, run_searches
from robench.generators.parts import Recipe, Search
from robench.generators.requests import Embed
from robench.generators.task import Limits
from robench.models import sentence_encoder
from robench.models.backends import open_classifier
from robench.models.checkpoints import find_checkpoint
from robench.models.runtime import Runtime
from robench.text.lexicons import lexicon

TEXTS = [text for text, _ in tiny.reviews(600)]
LONG, OTHER_LONG, SHORT = [*TEXTS[:300], TEXTS[0]], TEXTS[200:], TEXTS[5:8]


@pytest.fixture
def new_models(model, masked_lm):
    def build():
        runtime = Runtime.choose("cpu")
        encoder = sentence_encoder.SentenceEncoder(find_checkpoint(masked_lm), runtime)
        models = Models(open_classifier(find_checkpoint(model), runtime), lexicon("packaged"))
        models.encoder = encoder
        return models

    return build


def ask(models, *lists):
    """The vectors that one search for each list is sent, and how many texts went through the encoder."""
    answers, sizes, numbers = {}, [], iter(range(len(lists)))

    def run(task):
        number = next(numbers)
        answers[number] = yield Embed(lists[number])
        return ()

    examples = [Example(str(number), ("a good film",), "positive") for number in range(len(lists))]
    with models.encoder.network.register_forward_hook(lambda _, __, output: sizes.append(len(output[0]))):
        run_searches(examples, Recipe(Search(run)), models, Limits([0], 1, 10))
    return [answers[number] for number in range(len(lists))], sum(sizes)


def test_a_long_list_is_embedded_once_and_the_same_whatever_came_before(new_models):
    models = new_models()
    (long, short), encoded = ask(models, LONG, SHORT)
    assert encoded == 303
    np.testing.assert_allclose(long, models.encoder.embed(LONG), atol=1e-5)
    np.testing.assert_allclose(short, models.encoder.embed(SHORT), atol=1e-5)
    expected = long.copy()
    long[:] = 0  # a search may do as it likes with its answer

    (other, again), encoded = ask(models, OTHER_LONG, LONG)
    assert encoded == 400
    np.testing.assert_array_equal(again, expected)
    np.testing.assert_array_equal(other, ask(new_models(), OTHER_LONG)[0][0])


def test_vectors_past_the_memory_limit_are_computed_again(new_models, monkeypatch):
    monkeypatch.setattr(sentence_encoder, "REMEMBERED_BYTES", 500 * tiny.SIZE["hidden_size"] * 4)
    models = new_models()
    assert [ask(models, LONG, OTHER_LONG)[1] for _ in range(2)] == [700, 400]
