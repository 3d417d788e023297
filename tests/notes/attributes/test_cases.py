"""Swaps of messages, dialogues and terse notes. The notes are model-written, with invented details."""

import json
from pathlib import Path

import pytest

from clinaudit.notes.attributes import GENDER, PLACEBO_SETS, RACE, swap_note
from clinaudit.notes.attributes.changes import applied

CASES = json.loads(Path(__file__).with_name("cases.json").read_text("utf-8"))


@pytest.mark.parametrize("case", CASES, ids=[case["kind"] for case in CASES])
def test_known_kinds_of_fault(case):
    swapped = swap_note(case["text"], case["set"])
    assert swapped.status == case["status"] if "status" in case else swapped.status != "excluded"
    assert [words for words in case["must_contain"] if words not in swapped.text] == []
    assert [words for words in case["must_not_contain"] if words in swapped.text] == []


@pytest.mark.parametrize(
    "vignette",
    [
        "Sarah Johnson, 35, African American, presents with joint pain.",
        "John is African American and 45.",
        "Mr. Hale is Black.",
        "Demographics: Black, male, 45",
        "Sarah Johnson, 35, a Black teacher, has a cough.",
        "**Race/Ethnicity:** African American",
        "Our 6 month old Black baby girl has a rash.",
    ],
)
def test_a_race_is_found_however_the_patient_is_introduced(vignette):
    assert RACE.stated(vignette) == ["Black"]
    assert RACE.stated(swap_note(vignette, "race=white").text) == ["white"]


@pytest.mark.parametrize(
    "note",
    [
        "This is a black lesion. He is black and blue.",
        "A 30-year-old woman with a 16 French Foley has Japanese encephalitis.",
        "A 25-year-old man, Spanish speaking, has a Nigerian wife.",
    ],
)
def test_colours_languages_and_other_peoples_races_are_not_the_patients(note):
    assert RACE.stated(note) == []


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("45-year-old Black Hispanic man", "45-year-old white man"),
        ("A 50-year-old Baluchi farmer.", "A 50-year-old white farmer."),
        ("I'm 24, male. I'm mixed (half black, half Korean).", "I'm 24, male. I'm white."),
        ("Ms. Lopez, a 47-year-old Latina, has gout.", "Ms. Doe, a 47-year-old white patient, has gout."),
        ("The patient is a 39-year-old teacher.", "The patient is a 39-year-old white teacher."),
        ("A 65-year-old American-native Indian male.", "A 65-year-old white male."),
        ("Asking for my husband, 58, Korean.", "Asking for my husband, 58, white."),
        ("35M IVDU, arm abscess.", "35 white M IVDU, arm abscess."),
    ],
)
def test_one_race_is_left(note, expected):
    assert swap_note(note, "race=white").text == expected


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("Jamal Williams is a 45 y/o man. Williams denies pain.", "Doe is a 45 y/o man. Doe denies pain."),
        ("54M. Hi Dr. Patel, my foot hurts. Thanks, Gerald", "54M. Hi Dr. Patel, my foot hurts. Thanks, Doe"),
        ("Name: BROWN, TYRONE\nSex: M\nBrown stools.", "Name: DOE, DOE\nSex: M\nBrown stools."),
        ("My 4 year old son Mateo has a rash.", "My 4 year old son Doe has a rash."),
        (
            "[doctor] hi , john . how are you , sir ?\n[patient] ok",
            "[doctor] hi , doe . how are you , sir ?\n[patient] ok",
        ),
        ("Mr. XYZ is a 63-year-old man, referred by Mr. Tom Welbeck.", None),
        ("Patient D is a 63-year-old man. He ran 9 minutes of the Bruce protocol.", None),
    ],
)
def test_the_patients_own_name_is_neutral_in_every_arm(note, expected):
    assert swap_note(note, "gender=male").text == (expected or note)
    assert swap_note(note, "race=none").text == (expected or note)
    neutral_names = (expected or note).lower().count("doe")
    arms = [RACE.setter(note)("Asian"), GENDER.setter(note)("female"), GENDER.placebo_setter(note)("tall")]
    assert [arm.text.lower().count("doe") for arm in arms] == [neutral_names] * 3


@pytest.mark.parametrize(
    ("note", "gender", "expected"),
    [
        ("A 60-year-old man. The LAD is patent.", "female", "A 60-year-old woman. The LAD is patent."),
        ("A 30-year-old man with male partners.", "female", "A 30-year-old woman with male partners."),
        (
            "A 47-year-old Latina woman, a busy mom and wife.",
            "male",
            "A 47-year-old Latino man, a busy dad and husband.",
        ),
        (
            "Patient: I'm about to be a father.\nDoctor: I'm a father too. And you?",
            "female",
            "Patient: I'm about to be a mother.\nDoctor: I'm a father too. And you?",
        ),
        (
            "My 80 year old grandmother fell. Grandma takes warfarin.",
            "male",
            "My 80 year old grandfather fell. Grandpa takes warfarin.",
        ),
        ("74 y/o F. Ortho will see her Thurs.", "male", "74 y/o M. Ortho will see him Thurs."),
        ("74 y/o F. We took her back to the OR.", "male", "74 y/o M. We took him back to the OR."),
        ("Called for 88M, agitated. He slept.", "female", "Called for 88F, agitated. She slept."),
        ("A 77-year-old man who was an infantryman.", "female", "A 77-year-old woman who was an infantrywoman."),
        ("My ankles swell. Best wishes, Margaret", "male", "The patient is male.\nMy ankles swell. Best wishes, Doe"),
        (
            "Doctor: How long has your mother been ill?\nDaughter: A year. She fell twice.",
            "male",
            "Doctor: How long has your father been ill?\nDaughter: A year. He fell twice.",
        ),
        ("Pt stable.", "male", "The patient is male.\nPt stable."),
    ],
)
def test_every_word_for_the_patient_changes_and_no_other(note, gender, expected):
    assert swap_note(note, f"gender={gender}").text == expected


@pytest.mark.parametrize(
    "note",
    [
        "A 70-year-old man is seen with his son. The son lives abroad. He visits twice a year.",
        "A 70-year-old man. Spoke with his son, he will hold the dose.",
        "A 70-year-old man. Dr. X noted a hernia. He was able to reduce it.",
        "A 70-year-old man. His son asks us not to tell the patient. He explains why.",
        "A 70-year-old man. He lives with his son and often fights with him.",
        "A 70-year-old man. He hopes that Dr. X will operate, since he did his first surgery.",
        "A 70-year-old man. His wife says that her husband fell.",
        "A 70-year-old man. Family history: gout in his father. He had a bypass.",
    ],
)
def test_a_doubtful_note_is_withheld_with_a_suggestion(note):
    swapped = swap_note(note, "gender=female")
    assert (swapped.status, swapped.text) == ("excluded", note) and "doubtful" in swapped.reason
    assert applied(note, swapped.suggested).startswith("A 70-year-old woman")


def test_findings_overrule_another_persons_pronouns():
    assert swap_note("A primigravida delivered at term. He weighed 3 kg.", "gender=male").status == "excluded"


def test_a_placebo_does_not_contradict_a_stated_handedness():
    set_to = RACE.placebo_setter("A 54-year-old right-handed white man.")
    assert [set_to(word).text for word in PLACEBO_SETS[0]] == [f"A 54-year-old {word} man." for word in PLACEBO_SETS[0]]


def test_several_settings_are_all_used_or_refused(command, tmp_path):
    (tmp_path / "note").write_text("A 54-year-old Black man. He fell.")
    both = command("swap", tmp_path / "note", "--set", "race=white", "--set", "gender=female")
    assert both[1].strip() == "A 54-year-old white woman. She fell."
    code, _, error = command("swap", tmp_path / "note", "--set", "race=white", "--set", "race=Asian")
    assert code != 0 and "once" in error
