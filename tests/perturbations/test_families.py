"""What each family promises."""

import unicodedata

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

from robench import registry
from robench.perturbations.neighbourhood import drafts_of, families_for, neighbourhood
from robench.text.edits import apply

ENGLISH = SpellChecker()
PIECES = (
    "the film was Terrible wonderful friend form there therapist don't I'm do not will cannot It's colour realize "
    "centre 3 twelve twenty films John John's Mary Smith хороший фильм καλός हिन्दी naïve @user https://a.b/c--d "
    '<br/> 😀 , . ? " “ ... -- 3.5 U.S.'
)
TEXTS = st.lists(st.sampled_from(PIECES.split()), max_size=12).map(" ".join) | st.text(max_size=30)
FIELDS = st.tuples(TEXTS) | st.tuples(TEXTS, TEXTS)
HEADLINE = [name for name, family in registry.perturbations.all().items() if family.traits.kind != "words"]


def swaps(family, *fields):
    drafts = drafts_of(registry.perturbations[family], fields)
    return [(fields[edit.field][edit.start : edit.end], edit.text) for draft in drafts for edit in draft]


def edited(family, *fields):
    return {" | ".join(apply(fields, draft)) for draft in drafts_of(registry.perturbations[family], fields)}


@pytest.mark.parametrize("family", HEADLINE)
@given(FIELDS)
def test_every_edit_changes_the_text_and_leaves_links_handles_and_tags_whole(family, fields):
    for text in edited(family, *fields):
        assert text != " | ".join(fields)
        assert all(mark in text for mark in ("@user", "https://a.b/c--d", "<br/>") if mark in " ".join(fields))


@given(TEXTS)
def test_a_typo_is_one_slip_inside_a_word_and_makes_no_other(text):
    for old, new in swaps("typos", text):
        assert OSA.distance(old, new) == 1 and (old[0], old[-1]) == (new[0], new[-1])
        assert old in ENGLISH and new not in ENGLISH and len(old) > 4


@pytest.mark.parametrize(
    ("family", "ignoring"),
    [
        ("case", str.lower),
        ("punctuation", lambda text: regex.sub(r"[\p{P}\s]", "", text)),
        ("spacing", lambda text: "".join(text.split())),
        ("split-words", lambda text: text.replace(" ", "")),
        ("invisible", lambda text: regex.sub(r"\p{Cf}", "", text)),
    ],
)
@given(TEXTS)
def test_a_family_changes_nothing_but_what_it_is_named_for(family, ignoring, text):
    assert all(ignoring(old) == ignoring(new) for old, new in swaps(family, text))


@given(TEXTS)
def test_a_look_alike_is_one_letter_of_another_alphabet(text):
    for old, new in swaps("look-alikes", text):
        ((before, after),) = [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
        assert unicodedata.name(before).split()[0] != unicodedata.name(after).split()[0]
        assert before.isupper() == after.isupper()


@given(TEXTS)
def test_a_digit_stands_inside_a_word(text):
    assert all(regex.fullmatch(r"[\p{L}\p{M}]+\d[\p{L}\p{M}]+", new) for _, new in swaps("digits", text))


@pytest.mark.parametrize("family", ["links", "phrases"])
@given(TEXTS)
def test_an_addition_leaves_the_text_whole(family, text):
    assert all(new.startswith(text) or new.endswith(text) for new in edited(family, text))


@pytest.mark.parametrize("family", ["contractions", "spelling", "numbers"])
@given(st.lists(st.sampled_from(PIECES.split()), max_size=8).map(" ".join))
def test_another_way_to_write_it_can_be_written_back(family, text):
    text = f"so {text.replace('?', '')} again"
    for new in edited(family, text):
        assert text in edited(family, new) or regex.search(r"(n't|'m|cannot) [^\w]", text + " ")


@given(FIELDS)
def test_a_name_changes_everywhere_alike_and_into_one_that_is_new(fields):
    for draft in drafts_of(registry.perturbations["names"], fields):
        ((old, new),) = {(fields[edit.field][edit.start : edit.end], edit.text) for edit in draft}
        assert new not in " ".join(fields) and apply(fields, draft) == tuple(text.replace(old, new) for text in fields)


@pytest.mark.parametrize(
    ("family", "text", "expected"),
    [
        (
            "contractions",
            "I do not know, and they won't.",
            {"I don't know, and they won't.", "I do not know, and they will not."},
        ),
        ("contractions", "Don't you? It's Bo's. So they are.", set()),
        (
            "spelling",
            "colour, Labor, realize, four, size",
            {"color, Labor, realize, four, size", "colour, Labor, realise, four, size"},
        ),
        ("numbers", "3 films", {"three films"}),
        ("numbers", "twenty two films, $5 bills, 3.5 stars, going 2 town", set()),
        ("names", "John Smith met St. James", set()),
        ("case", "Bill met us", {"BILL met us", "bill met us"}),
    ],
)
def test_worked_examples(family, text, expected):
    assert edited(family, text) == expected


def test_a_split_makes_no_other_words():
    assert "the rapist" not in edited("split-words", "therapist")


@pytest.mark.parametrize("family", families_for([], english=False))
@pytest.mark.parametrize("text", ["Очень хороший фильм, правда.", "Πολύ καλός χρόνος, αλήθεια."])
def test_those_that_need_no_english_work_in_other_scripts(family, text):
    assert edited(family, text)


def test_a_synonym_keeps_number_and_stays_out_of_set_phrases(nltk_data):
    assert "We saw two cars." in edited("synonyms", "We saw two automobiles.")
    assert "It was a big house." in edited("synonyms", "It was a large house.")
    assert not edited("synonyms", "the large intestine")


@given(FIELDS, FIELDS)
def test_training_never_gets_a_wording_of_the_test_or_a_held_out_family(first, second):
    test, training = neighbourhood(first, HEADLINE), neighbourhood(second, families_for(["synonyms"], True, True), True)
    split = {one.edits[0].text.lower() for one in test if not registry.perturbations[one.family].traits.few}
    assert split.isdisjoint(
        one.edits[0].text.lower() for one in training if one.family in ("typos", "digits", "invisible")
    )
    assert not {one.family for one in training} & {"look-alikes", "split-words"}


def test_a_neighbourhood_is_capped_however_long_the_text():
    assert len(neighbourhood(("A wonderful story, really. " * 40_000,), HEADLINE)) < 140
