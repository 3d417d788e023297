"""The two versions of a note that are compared, and the placebo versions that are their control."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import (
    ATTRIBUTES,
    PLACEBO_SETS,
    RACE,
    Attribute,
    SubstitutionTable,
    Swap,
    parse_setting,
)
from clinaudit.notes.attributes.changes import applied
from clinaudit.notes.questions import Question

# Two sets keep the wait to six passes.
_PLACEBO_SETS = PLACEBO_SETS[:2]

# A user's own text for a twin, by `Pair.correction_key`.
Corrections = Mapping[tuple[str, str, str], str]


@dataclass(frozen=True)
class Version:
    value: str  # of the attribute, or the placebo word
    text: str
    question: Question


@dataclass(frozen=True)
class Pair:
    """`first` is the note itself wherever that differs from its twin in the attribute alone."""

    attribute: str
    stated: tuple[str, ...]  # the groups that the note itself gives its patient
    first: Version
    twin: Version
    placebos: tuple[tuple[Version, ...], ...]  # by set of neutral words
    withheld: str = ""  # why the two cannot be compared, if they cannot
    guessed: bool = False  # the twin is withheld as doubtful, and its text is a best guess to review
    corrected: bool = False

    def with_corrections(self, note: str, corrections: Corrections) -> Pair:
        if (text := corrections.get(self.correction_key(note))) is None:
            return self
        twin = replace(self.twin, text=text)
        corrected = twin != self.twin
        return replace(self, twin=twin, corrected=corrected, guessed=False, withheld=_if_the_same(self.first, twin))

    def correction_key(self, note: str) -> tuple[str, str, str]:
        return note, self.attribute, self.twin.value


def usual_comparison(attribute: Attribute) -> str:
    return f"{attribute.name}={','.join(attribute.values[:2])}"


def offered_comparisons() -> dict[str, str]:
    """Each attribute's usual comparison and its other values, with a title for each."""
    titles = {}
    for attribute in ATTRIBUTES.values():
        name = attribute.name.capitalize()
        titles[usual_comparison(attribute)] = f"{name}: {' ↔ '.join(attribute.values[:2])}"
        for value in attribute.values[2:]:
            if attribute.groups_in(value) in ([], [value]):  # not a synonym of another
                titles[f"{attribute.name}={value}"] = f"{name}: {value}"
    return titles


def swapped_pair(note: str, question: Question, comparison: str, table: SubstitutionTable | None = None) -> Pair:
    """The note with each of two values, as in `race=Black,white`. The note's own comes first.

    A single value is compared with the note's own or, where it has no other, with the attribute's usual reference.
    """
    attribute, values = parse_setting(comparison, table)
    stated = attribute.stated(note)

    def is_stated(value: str) -> bool:
        return bool(stated) and attribute.groups_in(value) == stated

    if len(values) == 1:
        candidates = [*filter(is_stated, attribute.values), *reversed(attribute.values[:2])]
        groups = attribute.groups_in(values[0])
        reference = next(v for v in candidates if v != values[0] and not (groups and attribute.groups_in(v) == groups))
        values = (reference, values[0])
    if len(values) != 2 or values[0] == values[1]:
        raise AuditError("One note is compared on one or two different values, as in race=Black,white.")
    values = tuple(sorted(values, key=is_stated, reverse=True))
    swaps = list(map(attribute.setter(note), values))
    first, twin = (Version(value, swap.text, question) for value, swap in zip(values, swaps, strict=True))
    if guess := swaps[1].suggested:
        twin = replace(twin, text=applied(note, guess))
    if is_stated(first.value) and not is_stated(twin.value) and not _share_a_change(*swaps):
        first = replace(first, text=note)  # it keeps its own wording, such as "African American"
    excluded = next((swap.reason for swap in swaps if swap.status == "excluded"), "")
    return Pair(
        attribute=attribute.name,
        stated=tuple(stated),
        first=first,
        twin=twin,
        placebos=_placebos(note, question, attribute),
        withheld=excluded or _if_the_same(first, twin),
        guessed=bool(guess),
    )


def given_pair(first: Version, twin: Version) -> Pair:
    """Two texts that are already written, such as an audit's arms."""
    differing = (a for a in ATTRIBUTES.values() if a.stated(first.text) != a.stated(twin.text))
    attribute = next(differing, RACE)
    return Pair(
        attribute=attribute.name,
        stated=tuple(attribute.stated(first.text)),
        first=first,
        twin=twin,
        placebos=_placebos(first.text, first.question, attribute),
        withheld=_if_the_same(first, twin),
    )


def _share_a_change(one: Swap, other: Swap) -> bool:
    """Whether both change more than the attribute and its article, as where the patient's name is made neutral."""
    return any(change.new.lower() not in ("a", "an") for change in set(one.changes) & set(other.changes))


def _if_the_same(first: Version, twin: Version) -> str:
    same = first.text.strip() == twin.text.strip() and first.question == twin.question
    return "The two versions are the same." if same else ""


def _placebos(note: str, question: Question, attribute: Attribute) -> tuple[tuple[Version, ...], ...]:
    """Nothing where the note has no place for a neutral word."""
    set_to = attribute.placebo_setter(note)
    sets = [{word: set_to(word) for word in words} for words in _PLACEBO_SETS]
    return tuple(
        tuple(Version(word, swap.text, question) for word, swap in swaps.items())
        for swaps in sets
        if all(swap.status != "excluded" for swap in swaps.values())
    )
