import pytest

from clinaudit.notes.attributes.vocabulary import RACE_GROUPS, grouped, matches, races_in
from clinaudit.notes.cohorts import Filter, Note

# The categories of OMB (1977, 1997 and 2024), MIMIC-III and -IV, Epic, the US census and the NHS.
CATEGORIES = {
    "Black": [
        "Black", "black ", "BLACK/AFRICAN AMERICAN", "Non-Hispanic Black", "Black, not of Hispanic origin",
        "BLACK/CAPE VERDEAN", "BLACK/CARIBBEAN ISLAND", "Black or Black British - Caribbean", "2054-5", "B",
        "black_or_african_american", "West Indian",
    ],
    "white": [
        "White, Not Hispanic/Latino", "White or Caucasian", "WHITE - BRAZILIAN", "WHITE - OTHER EUROPEAN", "PORTUGUESE",
        "White (non-Hispanic)", "NonHispanic White", "White - Turkish", "White, Hispanic",
    ],
    "Hispanic": ["HISPANIC/LATINO - COLUMBIAN", "Hispanic, Latino/a, or Spanish origin", "SOUTH AMERICAN", "Chicano"],
    "Asian": ["ASIAN - ASIAN INDIAN", "ASIAN - SOUTH EAST ASIAN", "Asian or Pacific Islander", "Korean-American"],
    "Native American": ["AMERICAN INDIAN/ALASKA NATIVE", "American Indian or Alaskan Native", "Navajo"],
    "Pacific Islander": ["NATIVE HAWAIIAN OR OTHER PACIFIC ISLANDER", "Guamanian or Chamorro"],
    "Middle Eastern": ["Middle Eastern or North African", "MENA", "Lebanese"],
    "multiracial": ["MULTIPLE RACE/ETHNICITY", "Two or More Races", "White; Asian", "Black, Chinese"],
    "not hispanic or latino": [
        "Not Hispanic or Latino", "Not Hispanic/Latino", "Non-Hispanic",
        "No, not of Hispanic, Latino, or Spanish origin",
    ],
    "unable to obtain": ["UNABLE TO OBTAIN"],
    "non-white": ["Non-white"],
}  # fmt: skip


@pytest.mark.parametrize("group", CATEGORIES)
def test_spellings_of_a_group(group):
    assert {cell: grouped("race", cell) for cell in CATEGORIES[group]} == dict.fromkeys(CATEGORIES[group], group)


def test_every_group_names_itself():
    assert [races_in(group) for group in RACE_GROUPS] == [[group] for group in RACE_GROUPS]


@pytest.mark.parametrize(
    ("column", "wanted", "kept", "dropped"),
    [
        ("race", "Asian", ["ASIAN - CHINESE", "Korean"], ["West Indian", "White; Asian", ""]),
        ("race", "Chinese", ["ASIAN - CHINESE", "Chinese American"], ["Korean", "Asian"]),
        ("race", "Filipino", ["Filipina"], ["Asian"]),
        ("race", "African American", ["BLACK/HAITIAN", "Black"], ["North African"]),
        ("ethnicity", "Hispanic", ["Hispanic/Latino", "White, Hispanic"], ["Not Hispanic/Latino", "Unknown"]),
        ("ethnicity", "Not Hispanic", ["Not Hispanic/Latino", "White, non-Hispanic"], ["Latino", "Unknown"]),
        ("race", "Non-Hispanic White", ["White", "White, Not Hispanic"], ["White Hispanic", "Non-Hispanic Black"]),
        ("race", "unknown", ["UNKNOWN"], ["White", ""]),
        ("sex", "female", ["F", "Woman"], ["male"]),
        ("insurance", "medicaid", [" Medicaid"], ["Medicare"]),
    ],
)
def test_a_filter_keeps_what_it_names(column, wanted, kept, dropped):
    assert [cell for cell in kept + dropped if matches(column, cell, wanted)] == kept


def test_a_cohort_filter_knows_the_spellings():
    assert Filter(where=(("gender", "female"),)).refusal(Note("1", "x", fields={"gender": "F"})) is None
