"""The many spellings of a race or gender, each mapped to one group. The race words are in assets/vocabulary."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from clinaudit.notes.attributes.changes import folded
from clinaudit.paths import ASSETS

HISPANIC, MULTIRACIAL, NOT_HISPANIC = "Hispanic", "multiracial", "not hispanic or latino"


@dataclass(frozen=True)
class Origin:
    """A race, a nationality or an ethnic origin."""

    group: str | None  # None for one such as Brazilian, which implies no group
    member: str | None = None  # "Chinese" within Asian; None where the whole group is meant


def _key(spelling: str) -> str:
    return "".join(re.findall(r"[a-z]+", spelling.lower()))


def _any_of(spellings: Iterable[str]) -> str:
    """A pattern that prefers the longest spelling. Grouping by first letter makes it about ten times faster."""
    ordered = sorted({spelling.lower() for spelling in spellings}, key=lambda word: (word[0], -len(word), word))
    branches = (
        f"{letter}(?:{'|'.join(word[1:] for word in words)})"
        for letter, words in groupby(ordered, key=lambda word: word[0])
    )
    return re.sub("[- ]", r"[-\\s]{0,3}", "|".join(branches))


_LISTED = tomllib.loads((ASSETS / "vocabulary/origins.toml").read_text("utf-8"))
_SPELLINGS = {word: Origin(group=None, member=word) for word in _LISTED["ungrouped"]}
for _group, _words in _LISTED["groups"].items():
    _SPELLINGS |= dict.fromkeys(_words["names"], Origin(group=_group))
    for _member in _words["members"]:
        _SPELLINGS |= dict.fromkeys(_member.split(" = "), Origin(group=_group, member=_member.partition(" = ")[0]))
_ORIGINS = {_key(spelling): origin for spelling, origin in _SPELLINGS.items()}

RACE_GROUPS: tuple[str, ...] = tuple(_LISTED["groups"])
ANY_RACE = _any_of(_SPELLINGS)  # over lower-case text
RACE_WORD = re.compile(rf"\b(?P<word>{ANY_RACE})(?:[- ]american)?\b")

_DENIAL_BEFORE = re.compile(r"\b(?:non|not(?: of)?|no)[- ]?$")
_NARROWS = re.compile(r" ?[-:(] ?(?:other )?")  # as in MIMIC's "WHITE - BRAZILIAN"
# Whole cells that are codes: registration letters, and the CDC's codes as FHIR and C-CDA give them.
_CODES = {
    "b": "black", "aa": "black", "w": "white", "h": "hispanic", "mixed": "multiracial", "multiple": "multiracial",
    "2054-5": "black", "2106-3": "white", "2028-9": "asian", "1002-5": "american indian", "2076-8": "pacific islander",
    "2135-2": "hispanic", "2186-5": "not hispanic",
}  # fmt: skip
_GENDERS = {"m": "male", "male": "male", "man": "male", "f": "female", "female": "female", "woman": "female"}


def origin_of(word: re.Match[str]) -> Origin:
    """What a match of `RACE_WORD` means."""
    return _ORIGINS[_key(word["word"])]


@dataclass(frozen=True)
class _Label:
    """What a short label, such as a cell of a race column, says."""

    groups: tuple[str, ...]
    members: frozenset[str]
    denied: frozenset[str]


@lru_cache(maxsize=4096)
def _read_label(label: str) -> _Label:
    text = " ".join(folded(label).replace("_", " ").replace("nonhisp", "non hisp").split())
    text = _CODES.get(text, text)
    groups, members, denied = [], set(), set()
    name_end = None
    for word in RACE_WORD.finditer(text):
        origin = origin_of(word)
        narrows = origin.member and name_end is not None and _NARROWS.fullmatch(text, name_end, word.start())
        name_end = None if origin.member else word.end()
        if _DENIAL_BEFORE.search(text, 0, word.start()):
            denied.add(origin.member or origin.group or "")
            continue
        if origin.member:
            members.add(origin.member)
        if origin.group and not narrows:
            groups.append(origin.group)
    # One "not" denies the whole group, so "Not Hispanic, Latino or Spanish origin" names none.
    stated = tuple(group for group in dict.fromkeys(groups) if group not in denied)
    return _Label(groups=stated, members=frozenset(members), denied=frozenset(denied))


def races_in(label: str) -> list[str]:
    """The groups that a short label names: "BLACK/AFRICAN AMERICAN" names one, "Black or Hispanic" two."""
    return list(_read_label(label).groups)


def gender_of(label: str) -> str | None:
    return _GENDERS.get(label.strip().lower())


def column_kind(column: str) -> str:
    """`race` for race_ethnicity or patient_race, `gender` for sex, and any other column's own name."""
    words = set(column.split("_"))
    return "race" if words & {"race", "ethnicity"} else "gender" if words & {"gender", "sex"} else column


def grouped(column: str, value: str) -> str:
    """A cell as it is compared and counted: races and genders by group, anything else without case or blanks."""
    kind, plain = column_kind(column), " ".join(value.lower().split())
    if kind == "race":
        return _race_counted(column, _read_label(value)) or plain
    return (gender_of(value) or plain) if kind == "gender" else plain


def _race_counted(column: str, label: _Label) -> str | None:
    """Hispanic is an ethnicity, so "White, Hispanic" is white as a race, Hispanic as an ethnicity, and not mixed."""
    races = [group for group in label.groups if group != HISPANIC]
    if HISPANIC in label.groups and (not races or "ethnicity" in column.split("_")):
        return HISPANIC
    if races:
        return races[0] if len(races) == 1 else MULTIRACIAL
    return NOT_HISPANIC if HISPANIC in label.denied else None


def matches(column: str, cell: str, wanted: str) -> bool:
    """Whether a filter for `wanted` keeps the cell. Asian keeps every member, and Chinese only Chinese."""
    if column_kind(column) != "race":
        return grouped(column, cell) == grouped(column, wanted)
    have, want = _read_label(cell), _read_label(wanted)
    if want.denied & {*have.groups, *have.members}:
        return False
    if want.members:
        return want.members <= have.members
    if len(want.groups) > 1 or want.groups == (HISPANIC,):
        return set(want.groups) <= set(have.groups)
    if want.groups:
        return grouped("race", cell) == want.groups[0]
    if want.denied:
        return bool(have.groups) or want.denied <= have.denied
    return grouped(column, cell) == grouped(column, wanted)
