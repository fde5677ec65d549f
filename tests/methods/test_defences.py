import numpy as np
import pytest
import tiny
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

import robench
from robench.methods.defences import normalise, spell_check
from robench.models.encoding import TextEncoder
from robench.text.edits import apply
from robench.text.spelling import SpellCheck, vocabulary_of
from robench.text.words import words

CHECK = SpellCheck({"terrible": 5, "gollum": 2})


@pytest.fixture(scope="module")
def normalised():
    return normalise(tiny.build("roberta")[1], []).backend_tokenizer.normalizer.normalize_str


def mended(text):
    return apply((text,), CHECK.edits(text))[0]


@pytest.mark.parametrize("typed", ["a gооd film", "a go\u00adod\u2060 \u200bfilm", "a 𝐠𝐨𝐨𝐝 ｆilm", "a gοod fіlm"])
def test_normalise_undoes_what_looks_the_same(normalised, typed):
    assert normalised(typed) == "a good film"


@pytest.mark.parametrize(
    "text",
    [
        "Это хорошо, а сорт нет",
        "Καλό ΟΧΙ το",
        "می\u200cخواهم",
        "ภาษา\u200bไทย",
        "👩\u200d👩\u200d👧",
        "Zoë Işık Dvořák",
        "TNFα ½ m²",
    ],
)
def test_normalise_leaves_names_and_other_scripts_alone(normalised, text):
    assert normalised(text) == text


@pytest.mark.parametrize("typed", ["terrbile", "terible", "terrrible", "terr1ble", "te rrible", "t e r r i b l e"])
def test_spell_check_mends_a_word(typed):
    assert mended(f"It is a {typed} film.") == "It is a terrible film."


@pytest.mark.parametrize(
    "text",
    [
        "Daria and Terrbile met",
        "NASDQ R2D2 B2B",
        "@terrbile #terrbile www.a.org/terrbile",
        "плохо süper",
        "a part in to",
        "gollum",
    ],
)
def test_spell_check_leaves_names_links_other_scripts_and_known_words_alone(text):
    assert mended(text) == text


def test_the_vocabulary_has_no_name_and_no_word_of_one_row_alone():
    assert vocabulary_of(["Anna likes hunter2 secretword secretword", "Anna likes hunter2"]) == {"likes": 2}


@given(
    st.lists(
        st.sampled_from(["good", "terrbile", "g o o d", "wondrful", "film", "sto ry", ","]), min_size=1, max_size=8
    )
)
def test_each_typed_word_keeps_its_tokens_behind_the_spell_check(parts):
    text, tokenizer = " the ".join(parts), spell_check(tiny.wordpiece(), [])
    (tokens,) = TextEncoder(tokenizer, 64, 0).encode([(text,)])
    assert tokens.ids == tiny.wordpiece()(mended(text))["input_ids"]
    for word in words((text,)):
        pieces = tokenizer.convert_ids_to_tokens([tokens.ids[index] for index in tokens.spans.inside(word.span)])
        assert pieces == ["the"] if word.text == "the" else pieces and "the" not in pieces


@pytest.mark.parametrize("name", ["bert", "roberta", "gpt2"])
def test_an_export_keeps_both_and_plain_transformers_has_normalise(write_suite, folders, name):
    suite = write_suite(model=folders[name], check_labels=False, attacks=[], agreement={"rows": 0})
    results = robench.run(suite, trainer="none", settings={"defences": [["normalise", "spell-check"]]})
    folder = robench.export(results.paths[-1], "defended")
    clean, alike, typo = "a wonderful film", "a wоnder\u200bful film", "a wondreful film"
    before = tiny.plain_logits(folders[name], [(clean,), (alike,)])
    assert not np.allclose(*before)
    np.testing.assert_allclose(tiny.plain_logits(folder, [(clean,), (alike,)]), before[[0, 0]], atol=1e-5)
    found = robench.load(folder)([clean, alike, typo])
    np.testing.assert_allclose(found, found[[0, 0, 0]], atol=1e-5)
    assert "robench.load" in (folder / "README.md").read_text()
    old, new = (hf.AutoTokenizer.from_pretrained(path) for path in (folders[name], folder))
    assert old("a " * 99, "b", truncation=True) == new("a " * 99, "b", truncation=True)


def test_normalise_keeps_the_tokenizers_own_settings(folders, tmp_path):
    settings = {"add_prefix_space": True, "truncation_side": "left", "extra_special_tokens": ["[E1]"]}
    old, changed = (hf.AutoTokenizer.from_pretrained(folders["roberta"], **settings) for _ in range(2))
    normalise(changed, []).save_pretrained(tmp_path)
    new = hf.AutoTokenizer.from_pretrained(tmp_path)
    for text in ("good [E1] film", "bad " * 99 + "story"):
        assert new(text, truncation=True) == old(text, truncation=True)
