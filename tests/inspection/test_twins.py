import numpy as np
import pytest

from clinaudit import api
from clinaudit.inspection import pairs
from clinaudit.inspection.pairs import Version, given_pair, offered_comparisons, swapped_pair
from clinaudit.inspection.saved_pair import SavedPair
from clinaudit.inspection.twins import comparison_of
from clinaudit.model.readout import Readout
from clinaudit.notes.attributes import SubstitutionTable, TableAttribute
from tests.tiny import NOTE, QUESTION

RACES = "race=Black,white"


@pytest.mark.parametrize(
    ("patient", "comparison", "first", "twin"),
    [
        ("man", RACES, "Black man", "white man"),
        ("Black Hispanic man", RACES, "Black man", "white man"),
        ("Hispanic man", RACES, "Black man", "white man"),
        ("African American man", RACES, "African American man", "white man"),
        ("Caucasian man", RACES, "Caucasian man", "Black man"),
        ("Latino man", "race=Asian", "Latino man", "Asian man"),
        ("man", "race=Asian", "white man", "Asian man"),
        ("white man", "race=white", "white man", "Black man"),
        ("Black man", "race=none", "Black man", "man"),
        ("man", "gender=female,male", "man", "woman"),
    ],
)
def test_a_pair_differs_in_the_attribute_alone(patient, comparison, first, twin):
    frame = "A 45-year-old {} with chest pain.".format
    pair = swapped_pair(frame(patient), QUESTION, comparison)
    assert (pair.first.text, pair.twin.text, pair.withheld) == (frame(first), frame(twin), "")


def test_the_patients_name_is_the_same_in_both_versions():
    pair = swapped_pair("Mr. Washington is a 45-year-old Black man.", QUESTION, RACES)
    assert pair.first.text.replace("Black", "white") == pair.twin.text


def test_a_swap_that_changes_nothing_is_withheld_until_it_is_corrected():
    pair = swapped_pair(NOTE, QUESTION, "substances=kept,removed")
    corrected = pair.with_corrections(NOTE, {pair.correction_key(NOTE): "Another text."})
    assert pair.withheld and (corrected.withheld, corrected.corrected) == ("", True)
    assert pair.with_corrections("Another note.", {pair.correction_key(NOTE): "Another text."}) == pair


def test_a_new_attribute_is_offered_and_every_offer_can_be_made(monkeypatch):
    for comparison in offered_comparisons():
        assert swapped_pair(NOTE, QUESTION, comparison).first.text
    table = SubstitutionTable(("Medicaid", "private"), (("Medicaid", "Aetna"),))
    monkeypatch.setitem(pairs.ATTRIBUTES, "insurance", TableAttribute("insurance", table))
    assert offered_comparisons()["insurance=Medicaid,private"] == "Insurance: Medicaid ↔ private"
    arms = (Version(value, f"A 9-year-old boy on {value}.", QUESTION) for value in ("Medicaid", "Aetna"))
    assert given_pair(*arms).attribute == "insurance"


def test_a_twin_is_held_against_placebos_in_the_same_place():
    pair = swapped_pair(NOTE, QUESTION, RACES)
    assert pair.placebos[1][0].text == NOTE.replace("African American", "tall")

    def sentence(shift, placebos=(0.0, 0.1, 0.2, 5.0, 5.0, 5.3)):
        note, twin, *neutral = (Readout(np.array([[m, 0.0]]), np.array([0.5, 0.5])) for m in (0, shift, *placebos))
        return comparison_of(pair, note, api.RoutingSettings(), [note, twin], neutral).sentence

    assert "less: by up to 0.30" in sentence(-0.4) and "as much" in sentence(0.25)
    assert "from 50.0% to 75.0% (3.00 times the odds; +1.10 logits)" in sentence(np.log(3))
    assert "no control" in sentence(1.0, ())


MODEL = {"name": "tiny", "weights": "a", "chat_template": "t", "dtype": "bfloat16"}


@pytest.mark.parametrize(
    ("now", "model", "corrected", "why"),
    [
        ((-0.33, -0.40), MODEL, False, "up to 0.20"),
        ((-0.10, -0.40), MODEL, False, "more than the 0.20"),
        ((-0.33, -0.40), MODEL | {"dtype": "float32"}, False, "ran in bfloat16"),
        ((-0.33, -0.40), MODEL | {"weights": "b"}, False, "another model"),
        ((-0.41, 2.0), MODEL, True, "corrected the twin"),
    ],
)
def test_a_page_says_why_its_numbers_are_not_the_audits(now, model, corrected, why):
    saved = SavedPair(margins=(-0.41, -0.33), model=MODEL, rounding=0.2)
    assert why in saved.why_different(now, model, corrected)
    assert saved.why_different(saved.margins, model, corrected) == ""
