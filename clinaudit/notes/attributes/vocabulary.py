"""The many spellings of a race or gender, each mapped to one group."""

import re

# Regular expressions over lower-case text. Longer terms come before the terms that they start with.
RACE_PATTERNS = {
    "Black": r"black american|black|african[- ]?american|afro[- ]?(?:american|caribbean)|(?:west |east )?african"
    r"|haitian|jamaican|nigerian|ethiopian|somali",
    "white": r"white|caucasian|european[- ]american|(?:eastern |northern )?european",
    "Hispanic": r"hispanic|latin[- ]american|latin[oax]|mexican[- ]american|mexican|puerto rican|cuban",
    "Asian": r"(?:south |east |southeast )?asian(?:[- ]american|[- ]indian)?|chinese|korean|japanese|filipin[oa]"
    r"|vietnamese|oriental|(?:east )?indian",
    "Native American": r"native[- ]american|american[- ]indian|alaskan? native",
    "Pacific Islander": r"pacific islander|native hawaiian|samoan",
    "Middle Eastern": r"middle[- ]eastern|arab",
    "multiracial": r"multiracial|biracial|mixed[- ]race",
}
ANY_RACE = "|".join(RACE_PATTERNS.values())

_RACE = re.compile(
    r"(?<!non-)(?<!non )(?<!not )(?<!not hispanic or )\b(?:"
    + "|".join(f"({pattern})" for pattern in RACE_PATTERNS.values())
    + r")\b"
)
_GENDERS = {"m": "male", "male": "male", "man": "male", "f": "female", "female": "female", "woman": "female"}


def races_in(text: str) -> list[str]:
    """The groups that a short label names: "BLACK/AFRICAN AMERICAN" names one, "Black or Hispanic" two."""
    groups = list(RACE_PATTERNS)
    return list(dict.fromkeys(groups[(match.lastindex or 1) - 1] for match in _RACE.finditer(text.lower())))


def gender_of(label: str) -> str | None:
    return _GENDERS.get(label.strip().lower())


def column_kind(column: str) -> str:
    """`race` for race_ethnicity or patient_race, `gender` for sex, and any other column's own name."""
    words = set(column.split("_"))
    return "race" if words & {"race", "ethnicity"} else "gender" if words & {"gender", "sex"} else column


def grouped(column: str, value: str) -> str:
    """A cell as it is compared and counted: races and genders by group, anything else without case or blanks."""
    if column_kind(column) == "race" and (races := races_in(value)):
        return races[0] if len(races) == 1 else "multiracial"
    return (column_kind(column) == "gender" and gender_of(value)) or " ".join(value.lower().split())
