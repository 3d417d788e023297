"""A column of an index as groups, however its values are spelt, and which of their names are safe to show.

Any column can be named as a label, and that may be one of record numbers, names or free text.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pandas as pd

from clinaudit.errors import AuditError
from clinaudit.lab.plan import VERSION, IndexPlan, stated_column
from clinaudit.notes.attributes import ATTRIBUTES, RACE, Attribute
from clinaudit.notes.attributes.vocabulary import grouped
from clinaudit.notes.cohorts.tables import column_name
from clinaudit.notes.labels import LabelColumn

RARE = "rarer values"

# A value that fewer patients have could identify them.
_LEAST_SHARING = 3
_LONGEST_NAME = 30
_MISSING = (
    r"|-+|\?|#?n/?a|nan|null|unk(?:nown)?\b.*|missing|.*declined?\b.*|refused|unable to obtain"
    r"|not (?:stated|recorded|reported|specified|available)"
)


@dataclass(frozen=True)
class Column:
    name: str
    groups: pd.Series[str]  # by the text's number; empty where a text has no value
    spelt_as: Attribute | None  # whose vocabulary joins the spellings of a group
    yes_no: LabelColumn | None  # for a column of Yes and No, however they are coded
    fixed_names: frozenset[str]  # those that come from clinaudit or from the plan, and so say nothing of a patient

    def group_of(self, value: str) -> str:
        return _group(self.spelt_as, self.yes_no, value)

    def shared(self, patients: pd.Series[int]) -> pd.Series[str]:
        """The groups, with `RARE` in place of any value that is one or two patients' own."""
        sharing = patients.groupby(self.groups).transform("nunique")
        return self.groups.where((sharing >= _LEAST_SHARING) | self.groups.isin({"", *self.fixed_names}), RARE)

    def has_groups(self, patients: pd.Series[int]) -> bool:
        """False for a column of identifiers or free text, in which most values are rare."""
        given = self.shared(patients)[self.groups != ""]
        return 2 * int((given == RARE).sum()) <= len(given)

    def in_words(self) -> str:
        """What the column holds, for an error. Errors reach logs, so this counts the cohort's own values unnamed."""
        counts = self.groups[self.groups != ""].value_counts()
        parts = [f"{name} ({count:,})" for name, count in counts.items() if name in self.fixed_names]
        if others := len(counts) - len(parts):
            parts.append(f"{others:,} {'other ' if parts else ''}value{'' if others == 1 else 's'}")
        return ", ".join(parts) or "no values"


def read_column(labels: pd.DataFrame, typed: str, plan: IndexPlan, attribute: Attribute | None = None) -> Column:
    """`typed` is a name, or as in `diabetes=1,2` for the codes of Yes and No.

    `attribute` is the one that the column records, where its name does not say.
    """
    label = LabelColumn.parse(typed)
    if (name := column_name(label.name)) not in labels:
        offered = ", ".join(column for column in labels if len(column) <= _LONGEST_NAME)
        raise AuditError(f"The cohort has no column {name}. It has: {offered}.")
    cells = list(labels[name].unique())
    # The values of a pair stay apart, even where they are two wordings of one group.
    spelt_as = None if name == VERSION else attribute or plan.attribute_of(name)
    yes_no = label if name != VERSION and _holds_yes_and_no(label, cells) else None
    groups = labels[name].map({cell: _group(spelt_as, yes_no, cell) for cell in cells})
    fixed = [RARE, *(spelt_as.values if spelt_as else ()), *(plan.values if plan.compare else ())]
    return Column(
        name=name,
        groups=groups.mask(groups.str.fullmatch(_MISSING), ""),
        spelt_as=spelt_as,
        yes_no=yes_no,
        fixed_names=frozenset(["yes", "no", *(_group(spelt_as, None, value) for value in fixed)]),
    )


def _holds_yes_and_no(label: LabelColumn, cells: Collection[str]) -> bool:
    """False where only some values read as answers: in a column of triage levels, 1 is not Yes."""
    try:
        label.check(cells)
    except AuditError:
        return False
    return any(map(label.answer, cells))


def usual_column(columns: Iterable[str]) -> str:
    """The column to group by where the user names none."""
    return next(name for name in (VERSION, RACE.name, stated_column(RACE)) if name in columns)


def attribute_with_group(value: str) -> Attribute | None:
    """Race for "Black". None for "Chinese", which is no group's own name and may be a language."""
    for attribute in ATTRIBUTES.values():
        if [group.casefold() for group in attribute.groups_in(value)] == [value.casefold()]:
            return attribute
    return None


def _group(attribute: Attribute | None, yes_no: LabelColumn | None, value: str) -> str:
    if yes_no and (answer := yes_no.answer(value)):
        return answer.lower()
    if attribute and len(named := attribute.groups_in(value)) == 1:
        return named[0]
    return grouped(attribute.name if attribute else "", value)
