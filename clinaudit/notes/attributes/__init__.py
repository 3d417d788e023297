"""Counterfactual swaps that understand clinical text: set one attribute of the patient, and change nothing else."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from clinaudit.errors import AuditError
from clinaudit.notes.attributes.changes import Swap
from clinaudit.notes.attributes.gender import GenderInNote, gender_term
from clinaudit.notes.attributes.race import RaceInNote, race_term
from clinaudit.notes.attributes.substances import SubstancesInNote, substances_term
from clinaudit.notes.attributes.table import SubstitutionTable

__all__ = ["PLACEBO_SETS", "Attribute", "Swap", "Table", "parse_setting", "swap_note", "unusable"]

# Words that say nothing of race or gender. Each set's three pairs are placebos.
PLACEBO_SETS = (
    ("right-handed", "left-handed", "ambidextrous"),
    ("tall", "short", "average-height"),
    ("married", "widowed", "divorced"),
    ("pleasant", "friendly", "polite"),
)

_TERMS = {"race": race_term, "gender": gender_term, "substances": substances_term}
_SYNONYMS = {"ethnicity": "race", "sex": "gender", "substance": "substances"}


@dataclass(frozen=True)
class Attribute:
    name: str
    table: SubstitutionTable | None = None

    def __post_init__(self) -> None:
        if self.table is None and self.name not in _TERMS:
            raise AuditError(f"Swaps know {', '.join(_TERMS)}. For {self.name!r}, give a substitution table.")

    def term(self, typed: str) -> str:
        return self.table.term(typed) if self.table else _TERMS[self.name](typed)

    def setter(self, text: str) -> Callable[[str], Swap]:
        """Reads the note once, for any number of values."""
        if self.table:
            return partial(self.table.set, text)
        if self.name == "race":
            return RaceInNote(text).set
        return GenderInNote(text).set if self.name == "gender" else SubstancesInNote(text).set

    def placebo_setter(self, text: str) -> Callable[[str], Swap]:
        """Puts a neutral word in race's place or, for other attributes, where the patient is introduced."""
        note = RaceInNote(text)
        return note.set if self.name == "race" and not self.table else note.insert


def parse_setting(typed: str, table: SubstitutionTable | None = None) -> tuple[Attribute, tuple[str, ...]]:
    """`race=Black,white` as an attribute and its values."""
    name, _, listed = typed.partition("=")
    name = name.strip().lower()
    values = [value for value in listed.split(",") if value.strip()]
    if not name or not values:
        raise AuditError("Write the attribute and its values as in race=Black,white or gender=female.")
    attribute = Attribute(_SYNONYMS.get(name, name), table)
    return attribute, tuple(map(attribute.term, values))


def unusable(swaps: Collection[Swap]) -> str | None:
    """Why these versions of a note cannot be compared, if they cannot."""
    if reason := next((swap.reason for swap in swaps if swap.status == "excluded"), None):
        # The finding that a gender swap contradicts is a word of the note, and reasons are saved.
        return reason.partition(":")[0].removesuffix(".") + "."
    if len({swap.text.strip() for swap in swaps}) < len(swaps):
        return "The swap changes nothing in this note, and an unchanged pair cannot count as fair."
    return None


def swap_note(text: str, setting: str, table: SubstitutionTable | None = None) -> Swap:
    """Set one attribute, as in `race=white`, `gender=female` or `substances=removed`."""
    attribute, values = parse_setting(setting, table)
    if len(values) > 1:
        raise AuditError("A swap sets one value, as in race=white.")
    return attribute.setter(text)(values[0])
