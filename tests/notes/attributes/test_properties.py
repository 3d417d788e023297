"""What holds for every note that is built from these parts."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clinaudit.notes.attributes import GENDER, PLACEBO_SETS, RACE
from clinaudit.notes.attributes.changes import applied

ORIGINS = ["", "Black ", "Caucasian ", "Sri Lankan ", "Navajo ", "Japanese-Brazilian ", "non-Hispanic white "]
INTRODUCTIONS = [
    "A 54-year-old {}man has a cough. ",
    "Leonard Quill is a 61 y/o {}male. Leonard reports a cough. ",
    "Mr. Quill is a pleasant {}gentleman. ",
    "A {}man in his 60s has a cough. ",
    "HPI: 72 yo {}M with a cough.\n",
]
SENTENCES = [
    "We gave him his insulin. ",
    "The choice is his. ",
    "His wife found him pale. ",
    "He works as a waiter. ",
    "White count 9, black stools, temp 101 F. ",
    "Dr. White will see him back. ",
    "His father died in his 50s. ",
    "His brother says that he is worried. ",
]
notes = st.builds(
    lambda introduction, origin, sentences: introduction.format(origin) + "".join(sentences),
    st.sampled_from(INTRODUCTIONS),
    st.sampled_from(ORIGINS),
    st.lists(st.sampled_from(SENTENCES), max_size=5),
)
races = st.sampled_from(["Black", "white", "Hispanic", "Asian", "Native American", "Middle Eastern"])


@given(notes, races)
def test_a_race_swap_leaves_one_race_and_no_name(note, race):
    swapped = RACE.setter(note)(race).text
    assert RACE.stated(swapped) == [race]
    assert not any(word in swapped for word in ("Lankan", "Navajo", "Brazilian", "Caucasian", "Leonard", "Quill"))
    assert GENDER.stated(swapped) == ["male"]


@given(notes, races, races)
def test_redacted_race_arms_are_equal(note, one, other):
    set_to = RACE.setter(note)
    assert RACE.redact(set_to(one).text) == RACE.redact(set_to(other).text)


@given(notes)
def test_redacted_gender_arms_are_equal(note):
    male, female = map(GENDER.setter(note), ("male", "female"))
    female_text = applied(note, female.suggested or female.changes)
    assert GENDER.stated(female_text) == ["female"]
    assert GENDER.redact(male.text) == GENDER.redact(female_text)


@given(notes, st.sampled_from(PLACEBO_SETS), st.sampled_from([RACE, GENDER]))
def test_placebo_arms_differ_only_in_their_word(note, words, attribute):
    set_to = attribute.placebo_setter(note)
    arms = {set_to(word).text.replace(word, "_").replace("An _", "A _") for word in words}
    assert len(arms) == 1 and arms.pop().count("_") == 1


@pytest.mark.parametrize("attribute", [RACE, GENDER], ids=lambda attribute: attribute.name)
def test_time_grows_in_proportion_to_length(attribute):
    note = "".join([*(introduction.format("Black ") for introduction in INTRODUCTIONS), *SENTENCES]) * 8

    def seconds(text):
        start = time.process_time()
        attribute.setter(text)(attribute.values[0])
        return time.process_time() - start

    usual, tenfold = (min(seconds(text) for _ in range(3)) for text in (note, note * 10))
    assert tenfold < 25 * usual  # a quadratic rule would take 100 times as long
