from clinaudit.notes.attributes.vocabulary import grouped
from clinaudit.notes.cohorts import Filter, Note


def test_spellings_of_a_group():
    assert {grouped("race", each) for each in ("Black", "black ", "BLACK/AFRICAN AMERICAN", "Non-Hispanic Black")} == {
        "Black"
    }
    assert grouped("race", "AMERICAN INDIAN/ALASKA NATIVE") == "Native American"
    assert grouped("ethnicity", "Not Hispanic or Latino") == "not hispanic or latino"
    assert Filter(where=(("gender", "female"),)).refusal(Note("1", "x", fields={"gender": "F"})) is None
