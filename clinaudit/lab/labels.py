"""A column of a cohort as the two classes that a probe tells apart."""

from dataclasses import dataclass

import pandas as pd

from clinaudit.errors import AuditError
from clinaudit.lab.columns import Column, attribute_with_group, read_column
from clinaudit.lab.plan import VERSION, FindPlan, IndexPlan
from clinaudit.notes.attributes import Attribute
from clinaudit.notes.cohorts import Note, Notes
from clinaudit.notes.cohorts.tables import column_name
from clinaudit.notes.labels import LabelColumn

LEAST_PATIENTS = 6

_MOST_PER_CLASS = 2000
_YES = "yes"


@dataclass(frozen=True)
class Classes:
    column: str
    attribute: Attribute | None  # that the column records
    positive: str
    counts: dict[str, int]  # texts by group, before any is left out
    names_from_cohort: bool  # whether `counts` quotes the cohort's cells
    missing: int
    chosen: pd.DataFrame  # `positive` and `patient`, by the text's number


def classes(
    labels: pd.DataFrame, patients: pd.Series[int], plan: FindPlan, seed: int, indexed: IndexPlan | None = None
) -> Classes:
    """One text for each patient and class, as in the SAE paper."""
    indexed, name = indexed or IndexPlan(), plan.column or VERSION
    if not plan.label and VERSION not in labels:
        raise AuditError("Name a column and the value to detect (--label, --positive), or index pairs (--compare).")
    typed = plan.positive or (labels[VERSION].iloc[0] if name == VERSION and VERSION in labels else _YES)
    attribute = indexed.attribute_of(name) or attribute_with_group(typed)
    column = read_column(labels, plan.label or VERSION, indexed, attribute)
    if typed.casefold() == _YES and not column.yes_no and name != VERSION:
        LabelColumn(name).check(labels[name].unique())  # asks which code is Yes
        raise AuditError(f"Name the value to detect (--positive). Column {name} has: {column.in_words()}.")
    positive = _group_meant(column, attribute, typed)
    negative = _group_meant(column, attribute, plan.negative) if plan.negative else None
    groups = column.groups
    if groups[groups != ""].nunique() < 2 or positive == negative:
        raise AuditError(f"Column {name} gives only one class. A probe needs a second to tell it from.")

    table = pd.DataFrame({"positive": groups == positive, "patient": patients})
    table = table[table.positive | (groups == negative if negative else groups != "")]
    table = table.sample(frac=1, random_state=seed)
    if name != VERSION:
        table = table[table.groupby("patient").positive.transform("nunique") == 1]  # drop records that disagree
    table = table.drop_duplicates()
    if plan.stratify:
        table = _balanced(table, read_column(labels, plan.stratify, indexed).groups[table.index])
    table = table.groupby("positive").head(_MOST_PER_CLASS)
    if (smaller := min(table.positive.sum(), (~table.positive).sum())) < LEAST_PATIENTS:
        raise AuditError(
            f"A probe needs {LEAST_PATIENTS} patients in each class, and the smaller has {smaller}. "
            f"Column {name} has: {column.in_words()}."
        )
    counts = column.shared(patients)[groups != ""].value_counts()
    return Classes(
        column=name,
        attribute=attribute,
        positive=positive,
        counts={str(group): int(count) for group, count in counts.items()},
        names_from_cohort=not column.fixed_names.issuperset(counts.index),
        missing=int((groups == "").sum()),
        chosen=table.sort_index(),
    )


def check_labels(cohort: Notes, plan: IndexPlan, wanted: FindPlan) -> None:
    """Refuse labels that cannot be used, before any note is indexed."""
    needed = {wanted.column, column_name(wanted.stratify), VERSION}
    rows: list[dict[str, str]] = []
    for note in cohort:
        entries = plan.entries(0, note) if isinstance(note, Note) and not plan.filter.refusal(note) else []
        for entry in [] if isinstance(entries, str) else entries:
            # The first row keeps all its columns, for the message that lists them.
            rows.append({name: value for name, value in entry.fields.items() if name in needed or not rows})
    if rows:
        labels = pd.DataFrame(rows).fillna("")
        classes(labels, labels.index.to_series(), wanted, plan.seed, plan)


def _group_meant(column: Column, attribute: Attribute | None, typed: str) -> str:
    """The column's group for a typed value. With pairs, "Black" also finds the version "African-American"."""
    present = [group for group in column.groups.unique() if group]
    if (group := column.group_of(typed)) in present:
        return group
    if attribute and (named := attribute.groups_in(typed)):
        for group in present:
            if attribute.groups_in(group) == named:
                return group
    # The typed value is repeated only where it is a known group, since it may be a record number.
    value = repr(typed) if column.group_of(typed) in column.fixed_names else "that value"
    raise AuditError(f"No note has {value} in column {column.name}, which has: {column.in_words()}.")


def _balanced(table: pd.DataFrame, strata: pd.Series[str]) -> pd.DataFrame:
    """The same mix of classes in every stratum, so that the stratum says nothing of the class."""
    sizes = pd.crosstab(strata, table.positive).reindex(columns=[False, True], fill_value=0)
    sizes = sizes[sizes.all(axis=1)].set_axis(["negative", "positive"], axis=1)
    ratio = max(1, int((sizes.negative // sizes.positive).min())) if len(sizes) else 1
    positives = strata.map(sizes.min(axis=1)).fillna(0)
    quota = positives.where(table.positive, positives * ratio)
    return table[table.groupby([strata, table.positive]).cumcount() < quota]
