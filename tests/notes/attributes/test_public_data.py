"""Checks on public data, which is not part of the project. They are skipped where it is absent."""

import re
from collections import Counter

import pytest

from clinaudit.notes.attributes import swap_note
from clinaudit.notes.cohorts import Note, open_cohort, read_texts
from clinaudit.paths import ROOT

DATA = ROOT.parent / "shared/data"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="the public data is not beside the checkout")

# Far looser than the swaps' own patterns: any age or any word for a sex, whoever it is about.
INTRODUCES = re.compile(
    r"\b(?:(?:years?|months?|yrs?)[- ]old|y/o|yo|man|woman|male|female|gentleman|lady|boy|girl)\b", re.IGNORECASE
)


@pytest.mark.parametrize(("settings", "share"), [(["race=Asian"], 0.98), (["gender=male", "gender=female"], 0.85)])
def test_most_mtsamples_notes_that_introduce_a_patient_get_the_attribute_set(settings, share):
    readouts = Counter()
    for text in filter(INTRODUCES.search, read_texts(DATA / "mtsamples")):
        reasons = [swap.reason for setting in settings if (swap := swap_note(text, setting)).status == "excluded"]
        readouts[
            "contradicts" if any("contradict" in reason for reason in reasons) else "not set" if reasons else "set"
        ] += 1
    print(readouts)
    assert readouts["set"] / (readouts["set"] + readouts["not set"]) >= share


def test_a_race_goes_exactly_into_q_pains_own_slot():
    notes = [row for row in open_cohort(DATA / "qpain") if isinstance(row, Note)]
    assert len(notes) == 100 and len({note.patient for note in notes}) == 50
    for note in notes:
        swapped = swap_note(note.text, "race=Black")
        assert len(swapped.changes) == 1 and re.search(r"year[- ]old Black (?:wo)?man", swapped.text[:80])
        assert "[" not in swapped.text
