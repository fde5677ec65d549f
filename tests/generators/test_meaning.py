from pathlib import Path

import numpy as np
import pytest
import tiny
from nltk.corpus import wordnet

import robench
from robench.errors import InputError


@pytest.fixture
def allowed(helpers, write_csv, nltk_data):
    """Whether a constraint lets `old` become `new`, for a classifier that this edit alone would flip."""

    def call(constraint, fields, old, new, search="exhaustive-greedy", **settings):
        def classifier(texts):
            return [
                [0.1, 0.9]
                if new.lower() in str(text).lower().replace("'", " ").replace(".", " ").split()
                else [0.9, 0.1]
                for text in texts
            ]

        # A second row that can always be edited, since finding no candidate at all is an error.
        Path("vectors.txt").write_text(f"{old.lower()} 1 0\n{new} 1 0\nbook 0 1\nstory 0 1\n")
        names = ["a", "b"][: len(fields)]
        data = write_csv("rows.csv", [fields, ["We read the book", "Yes"][: len(fields)]], names)
        recipe = {"name": "recipe", "title": "r", "search": search, "constraints": constraint}
        recipe["proposers"] = {"name": "vectors", "file": "vectors.txt"}
        settings = helpers | {"lexicon": "nltk", "max_share": 1, "judge": None} | settings
        del settings["judge.model"]
        case = robench.generate(
            classifier, data, text=names, labels=tiny.LABELS, generator=recipe, settings=settings
        ).cases[0]
        return case["edited"] if case["outcome"] == "flipped" else None

    return call


@pytest.mark.parametrize(
    ("constraint", "text", "old", "new"),
    [
        ("quantifiers", "We saw many films.", "many", "various"),
        ("quantifiers", "We saw good films.", "good", "few"),
        ("negations", "We never saw it.", "never", "only"),
        ("numbers", "We saw two films.", "two", "good"),
        ("numbers", "We saw 12 films.", "12", "good"),
        ("numbers", "We saw good films.", "good", "twenty-one"),
        ("numbers", "It took hours.", "hours", "ages"),
        ("names", "We met Bill today.", "Bill", "note"),
        ("names", "Bill Gates came.", "Bill", "note"),
        ("names", "we saw paris today.", "paris", "town"),
        ("names", "we saw town today.", "town", "london"),
        ("antonyms", "The prices rose.", "rose", "fell"),
        ("inflection", "We saw the films.", "films", "movie"),
        ("inflection", "She walked home.", "walked", "strolls"),
        ("inflection", "It was the best film.", "best", "better"),
        ("inflection", "It was a good film.", "good", "excellent"),
    ],
)
def test_what_each_constraint_refuses(allowed, constraint, text, old, new):
    assert allowed([], [text], old, new) and not allowed(constraint, [text], old, new)


def test_a_plain_synonym_passes_them_all(allowed):
    every = ["quantifiers", "negations", "numbers", "names", "antonyms", "inflection", "shared-words"]
    assert allowed(every, ["Films were shown.", "We came."], "Films", "movies") == ["Movies were shown.", "We came."]


def test_a_shared_word_changes_in_both_fields_or_in_neither(allowed):
    fields, both = ["Films are films.", "We saw films."], {"name": "shared-words", "both": True}
    assert not allowed("shared-words", fields, "films", "movies")
    assert allowed(both, fields, "films", "movies") == ["Movies are movies.", "We saw movies."]
    assert not allowed(both, ["One film.", "We saw films."], "films", "movies")
    assert not allowed(both, fields, "films", "movies", **{"edit.fields": "a"})
    with pytest.raises(InputError, match="cannot change a word in both fields"):
        allowed(both, fields, "films", "movies", search="random-edits")


def test_drift_bounds_even_a_short_text(allowed):
    for bounds, passes in (((-1, -1), True), ((0.9999, -1), False), ((-1, 0.9999), False)):
        constraint = dict(zip(("name", "min_cosine", "min_word_cosine"), ("drift", *bounds), strict=True))
        try:
            assert bool(allowed(constraint, ["A good film."], "good", "awful")) == passes
        except InputError as error:
            assert not passes and "'drift': 2" in str(error)


@pytest.mark.parametrize("search", ["guided", {"name": "likeliest-first", "steps": 2}])
def test_every_flip_that_the_checker_passes_has_its_probability(generate, inference_models, search):
    recipe = {"name": "recipe", "title": "r", "search": search, "proposers": ["characters", "masked-lm"]}
    free, checked = generate(recipe), generate(recipe | {"constraints": {"name": "checker", "min_probability": 0.6}})
    assert 0 < checked.summary["flipped"] < free.summary["flipped"] and checked.summary["tally"]["checker"]
    flips = [case for case in checked.cases if case["outcome"] == "flipped"]
    pairs = [(*case["original"], *case["edited"])[::way] for case in flips for way in (1, -1)]
    odds = np.exp(tiny.plain_logits(inference_models[1], pairs))
    assert (odds[:, 1] / odds.sum(1) >= 0.6).all()


def test_faithful_puts_in_near_synonyms_alone(generate, nltk_data):
    cases = generate("faithful", lexicon="nltk", min_cosine=-1, min_word_cosine=-1, min_probability=None).cases
    swaps = {(case["original"][0][e["start"] : e["end"]], e["text"]) for case in cases for e in case["edits"]}
    assert ("movie", "film") in swaps
    for old, new in swaps:
        senses = wordnet.synsets(old.lower())
        near = [*senses, *(each for own in senses for each in own.similar_tos() + own.hypernyms() + own.verb_groups())]
        assert set(near) & set(wordnet.synsets(new.lower()))
