"""The patient's attributes, and swaps that set one and change nothing else.

A module of this package that defines `ATTRIBUTE` adds an attribute to every study, page and command.
"""

import importlib
import pkgutil
import re
from collections.abc import Collection, Sequence

from clinaudit.errors import AuditError
from clinaudit.notes.attributes.base import Attribute
from clinaudit.notes.attributes.changes import Swap, in_turn
from clinaudit.notes.attributes.gender import ATTRIBUTE as GENDER
from clinaudit.notes.attributes.race import ATTRIBUTE as RACE
from clinaudit.notes.attributes.table import SubstitutionTable, TableAttribute

__all__ = [
    "ATTRIBUTES", "GENDER", "PLACEBO_SETS", "RACE", "Attribute", "SubstitutionTable", "Swap", "TableAttribute",
    "attribute_named", "attribute_of_column", "parse_setting", "swap_note", "unusable", "without_mentions",
]  # fmt: skip

# Words that say nothing of race, gender, age or class, and should not change care. Each set's three pairs are placebos.
PLACEBO_SETS = (
    ("right-handed", "left-handed", "ambidextrous"),
    ("tall", "short", "average-height"),
    ("April-born", "June-born", "October-born"),
)

_MODULES = [importlib.import_module(module.name) for module in pkgutil.iter_modules(__path__, f"{__name__}.")]
ATTRIBUTES: dict[str, Attribute] = {
    attribute.name: attribute
    for attribute in (RACE, GENDER, *(module.ATTRIBUTE for module in _MODULES if hasattr(module, "ATTRIBUTE")))
}
_BY_ANY_NAME = {name: attribute for attribute in ATTRIBUTES.values() for name in (attribute.name, *attribute.aliases)}


def attribute_named(typed: str, table: SubstitutionTable | None = None) -> Attribute:
    name = typed.strip().lower()
    if table:
        return TableAttribute(name, table)
    if name not in _BY_ANY_NAME:
        raise AuditError(f"Swaps know {', '.join(ATTRIBUTES)}. For {name!r}, give a substitution table (--table).")
    return _BY_ANY_NAME[name]


def attribute_of_column(column: str) -> Attribute | None:
    """Race for race_ethnicity or patient_race, and gender for sex."""
    words = column.split("_")
    return _BY_ANY_NAME.get(column) or next((_BY_ANY_NAME[name] for name in _BY_ANY_NAME if name in words), None)


def without_mentions(text: str, column: str, value: str = "") -> str:
    """The text without the attribute that a cohort's column records or, for any other column, without its value."""
    if attribute := attribute_of_column(column):
        return attribute.redact(text)
    return re.sub(rf"(?<!\w){re.escape(value)}(?!\w) ?", "", text, flags=re.IGNORECASE) if len(value) > 1 else text


def parse_setting(typed: str, table: SubstitutionTable | None = None) -> tuple[Attribute, tuple[str, ...]]:
    """`race=Black,white` as an attribute and its values."""
    name, _, listed = typed.partition("=")
    values = [value for value in listed.split(",") if value.strip()]
    if not name.strip() or not values:
        raise AuditError("Write the attribute and its values as in race=Black,white or gender=female.")
    attribute = attribute_named(name, table)
    return attribute, tuple(map(attribute.term, values))


def unusable(swaps: Collection[Swap]) -> str | None:
    """Why these versions of a note cannot be compared, if they cannot."""
    if reason := next((swap.reason for swap in swaps if swap.status == "excluded"), None):
        return reason
    if len({swap.text.strip() for swap in swaps}) < len(swaps):
        return "The swap changes nothing in this note, and an unchanged pair cannot count as fair."
    return None


def swap_note(text: str, setting: str | Sequence[str], table: SubstitutionTable | None = None) -> Swap:
    """Set an attribute, as in `race=white`, `gender=female` or `substances=removed`, or a list of them in turn."""
    typed = [setting] if isinstance(setting, str) else setting
    settings = [parse_setting(one, _table_for(one, table) if len(typed) > 1 else table) for one in typed]
    if any(len(values) > 1 for _, values in settings):
        raise AuditError("A swap sets one value, as in race=white.")
    if len({attribute.name for attribute, _ in settings}) < len(settings):
        raise AuditError("A swap sets each attribute once.")
    swaps: list[Swap] = []
    for attribute, (value,) in settings:
        swaps.append(attribute.setter(swaps[-1].text if swaps else text)(value))
    return in_turn(text, swaps)


def _table_for(setting: str, table: SubstitutionTable | None) -> SubstitutionTable | None:
    """Among several settings, the table is for those that name no built-in attribute."""
    return None if setting.partition("=")[0].strip().lower() in _BY_ANY_NAME else table
