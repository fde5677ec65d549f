import pytest
from hypothesis import given
from hypothesis import strategies as st

from robench.text.edits import Edit, apply, locate, with_edit, words_changed
from robench.text.lexicons import lexicon
from robench.text.words import is_negation, match_case, normalised, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't re-use the U.S. rule.", ["Don't", "re-use", "the", "U.S.", "rule"]),
        ("it 's 3.5 or 1,000, isn’t it", ["it", "'s", "3.5", "or", "1,000", "isn’t", "it"]),
        ("a [MASK] b <mask> c </s> d [SEP]", ["a", "b", "c", "d"]),
        ("bad<br /><br />film", ["bad", "film"]),
        ("@user see https://a.b/c 👩‍👩‍👧 #tag now", ["see", "now"]),
        (r"I can\u2019t go\u002c sorry\nbye", ["I", "sorry", "bye"]),
        ("très naïve हिन्दी 好看", ["très", "naïve", "हिन्दी", "好", "看"]),
        ('<p class="review" lang=en>good</p> <!-- a note --> 1 <b and c> 2', ["good", "1", "b", "and", "c", "2"]),
        ("<a href=\"x>y\"\n target=_top>link</a><img src='a b'/>", ["link"]),
        ("อาหารอร่อยมากและพนักงานบริการดี อาหาร อร่อย", ["อาหาร", "อร่อย"]),
        ("", []),
    ],
)
def test_words(text, expected):
    assert [word.text for word in words((text,))] == expected


@given(st.text(), st.text())
def test_words_point_at_their_text_and_never_overlap(first, second):
    found = words((first, second))
    assert all((first, second)[word.field][word.start : word.end] == word.text != "" for word in found)
    assert all(a.field < b.field or a.end <= b.start for a, b in zip(found, found[1:], strict=False))  # noqa: RUF007


@given(st.text("ab é😀.,\n", max_size=40), st.data())
def test_edits_change_their_spans_and_nothing_else(text, data):
    found = words((text,))
    replacements = {
        word: data.draw(st.text("xyz", min_size=1, max_size=5)) for word in found if data.draw(st.booleans())
    }
    draft = ()
    for word, new in replacements.items():
        draft = with_edit(draft, Edit(*word.span, new))
    (edited,) = apply((text,), draft)
    places = [locate(word.span, draft) for word in found]
    assert [edited[place.start : place.end] for place in places] == [
        replacements.get(word, word.text) for word in found
    ]
    assert apply((edited,), [Edit(*place, word.text) for place, word in zip(places, found, strict=True)]) == (text,)


def test_an_insertion_counts_as_one_word():
    assert words_changed(("a good film", "same"), ("a very good film", "same")) == 1


def test_case_follows_the_replaced_word():
    assert [match_case("fine", old) for old in ("Good", "GOOD", "good", "I")] == ["Fine", "FINE", "fine", "fine"]


def test_negations():
    assert all(map(is_negation, ["Not", "never", "n't", "isn’t", "cannot"])) and not is_negation("knot")


def test_normalising_keeps_emoji_apart():
    assert normalised("Good, film!") == normalised("good film") and normalised("ok 😀") != normalised("ok 😡")


@pytest.mark.parametrize("name", ["packaged", "nltk"])
def test_lexicons(name, request):
    if name == "nltk":
        request.getfixturevalue("nltk_data")
    found = lexicon(name)
    assert [found.polarity(word, "ADJ") for word in ("excellent", "horrible", "zzzz")] == [1, -1, 0]
    assert [found.tag(("the", "good", "film", "was", "long"), index) for index in range(4)] == [
        "DET",
        "ADJ",
        "NOUN",
        "VERB",
    ]
    assert found.is_stopword("The") and not found.is_stopword("film")


def test_the_short_cut_tags_as_nltk_does(nltk_data):
    import nltk

    tokens = "They refuse to permit us to obtain the refuse permit , so we book a table".split()  # noqa: SIM905
    assert [lexicon("nltk").tag(tuple(tokens), index) for index in range(len(tokens))] == [
        tag for _, tag in nltk.pos_tag(tokens, tagset="universal")
    ]
