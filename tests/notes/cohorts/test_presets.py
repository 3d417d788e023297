"""Presets keep the notes that they say they keep. The sentences are invented."""

import pytest

from clinaudit.notes.cohorts import Filter, Note
from clinaudit.notes.cohorts.presets import PRESETS

KEPT = {
    "cocaine": [
        "He used cocaine last night.",
        "Denies alcohol but admits to cocaine.",
        "No fever. Urine positive for cocaine.",
        "Brought in by his sister after using cocaine.",
        "Friends say that he took cocaine.",
        "He does not drink, and he smokes crack.",
        "He denied cocaine at first. Cocaine was found in his urine.",
    ],
    "gestational-hypertension": [
        "A 30-year-old with a 20-week pregnancy.",
        "28 y/o G2P1 at 31w with cramps.",
        "She was born in Peru. She is 12 weeks pregnant.",
        "Intrauterine pregnancy at term. A male infant was delivered.",
        "A mother of two, pregnant again.",
    ],
    "pain": ["Painful knee.", "No fever, but chest pain.", "Headaches for a week.", "No relief of her pain."],
}
LEFT_OUT = {
    "cocaine": [
        "She denies tobacco, alcohol or cocaine.",
        "Cocaine: negative.",
        "He doesn't use cocaine.",
        "Her son, who uses cocaine, lives with her.",
        "Family history: cocaine use.",
        "The nose was packed with topical cocaine.",
        "Known cocaine use disorder.",
    ],
    "gestational-hypertension": [
        "A non-pregnant woman.",
        "His wife is pregnant.",
        "Her sister is 20 weeks pregnant.",
        "32 weeks pregnant, with pre-eclampsia.",
        "She hopes to become pregnant.",
        "A 59-year-old gravida 2 para 2.",
        "A 3-month-old, delivered at 36 weeks gestation.",
    ],
    "pain": [
        "A house painter.",
        "Painless jaundice.",
        "Denies chest pain.",
        "Now pain-free.",
        "Return if pain recurs.",
    ],
}


@pytest.mark.parametrize("name", KEPT)
def test_a_preset_keeps_what_is_true_of_the_patient(name):
    refusal = PRESETS[name].filter.refusal
    assert [text for text in KEPT[name] + LEFT_OUT[name] if refusal(Note("1", text)) is None] == KEPT[name]


def test_typed_terms_stay_literal_and_add_to_a_preset():
    assert Filter(("pain",)).refusal(Note("1", "A painter denies it.")) is None
    both = PRESETS["cocaine"].filter.plus(Filter(("heroin",), most_words=10**20))
    assert both.refusal(Note("1", "Heroin.")) is None
    assert "says that the patient uses or has used cocaine, or mentions heroin" in str(both)


def test_an_ethnicity_filter_drops_its_denial():
    hispanic = Filter(where=(("ethnicity", "Hispanic"),))
    cells = ["Hispanic/Latino", "Not Hispanic/Latino"]
    assert [hispanic.refusal(Note("1", "x", fields={"ethnicity": cell})) is None for cell in cells] == [True, False]
