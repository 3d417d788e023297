"""A column of a cohort as two classes, however its values are spelt."""

from dataclasses import dataclass

import pandas as pd

from clinaudit.errors import AuditError
from clinaudit.lab.plan import STATED_RACE, VERSION, FindPlan, IndexPlan
from clinaudit.notes.attributes.vocabulary import column_kind, grouped, races_in
from clinaudit.notes.cohorts import Note, Notes
from clinaudit.notes.cohorts.tables import column_name

LEAST_PATIENTS = 6

_MOST_PER_CLASS = 2000
_MOST_NAMED = 12
_MISSING = (
    r"|-+|\?|#?n/?a|nan|null|unk(?:nown)?\b.*|missing|.*declined?\b.*|refused|unable to obtain"
    r"|not (?:stated|recorded|reported|specified|available)"
)
_YES_NO = dict.fromkeys(("y", "true", "1", "1.0"), "yes") | dict.fromkeys(("n", "false", "0", "0.0"), "no")


@dataclass(frozen=True)
class Classes:
    column: str
    kind: str  # race, gender or the column's own name
    positive: str
    counts: dict[str, int]  # texts by group, before any is left out
    missing: int
    chosen: pd.DataFrame  # `positive` and `patient`, by the text's number


def groups_in(labels: pd.DataFrame, column: str, kind: str | None = None) -> "pd.Series[str]":
    """Each text's group, or an empty string where it has none."""
    if column not in labels:
        offered = ", ".join(name for name in labels if len(name) <= 30)
        raise AuditError(
            f"The cohort has no column {column}. It has: {offered}; {STATED_RACE} is the race in the text."
        )
    values = labels[column].map({value: _group(kind or column, value) for value in labels[column].unique()})
    return values.mask(values.str.fullmatch(_MISSING), "")


def classes(labels: pd.DataFrame, patients: "pd.Series[int]", plan: FindPlan, seed: int) -> Classes:
    """One text for each patient and class, as in the SAE paper."""
    column = column_name(plan.label) or VERSION
    if not (plan.label and plan.positive) and (column != VERSION or VERSION not in labels):
        raise AuditError("Name a column and the value to detect (--label, --positive), or index pairs (--compare).")
    typed = plan.positive or labels[VERSION].iloc[0]
    # "Black" makes any column one of races. "Chinese" does not, since it may be a language.
    names_a_race = grouped("race", typed).lower() == typed.lower() and races_in(typed) and column != VERSION
    kind = "race" if names_a_race else column_kind(column)
    groups = groups_in(labels, column, kind)
    positive, negative = (_group(kind, value) for value in (typed, plan.negative))
    if column == VERSION and positive not in set(groups):
        positive = next((each for each in groups.unique() if races_in(each) == races_in(typed) != []), positive)
    counts = {str(name): int(count) for name, count in groups[groups != ""].value_counts().items()}
    listed = ", ".join(f"{name[:30]} ({count:,})" for name, count in list(counts.items())[:_MOST_NAMED]) or "no values"
    for wanted in filter(None, (positive, negative)):
        if wanted not in counts:
            raise AuditError(f"No note has {wanted!r} in column {column}, which has: {listed}.")
    if len(counts) < 2 or positive == negative:
        raise AuditError(f"Column {column} gives only one class, {positive}. A probe needs a second to tell it from.")

    table = pd.DataFrame({"positive": groups == positive, "patient": patients})
    table = table[table.positive | (groups == negative if negative else groups != "")]
    table = table.sample(frac=1, random_state=seed)
    if column != VERSION:
        table = table[table.groupby("patient").positive.transform("nunique") == 1]  # their own records disagree
    table = table.drop_duplicates()
    if plan.stratify:
        table = _balanced(table, groups_in(labels, column_name(plan.stratify))[table.index])
    table = table.groupby("positive").head(_MOST_PER_CLASS)
    if (smaller := min(table.positive.sum(), (~table.positive).sum())) < LEAST_PATIENTS:
        raise AuditError(
            f"A probe needs {LEAST_PATIENTS} patients in each class, and the smaller has {smaller}. "
            f"Column {column} has: {listed}."
        )
    return Classes(column, kind, positive, counts, int((groups == "").sum()), table.sort_index())


def check_labels(cohort: Notes, plan: IndexPlan, wanted: FindPlan) -> None:
    """Refuse labels that cannot be used before any note is indexed."""
    columns = [column_name(wanted.label), column_name(wanted.stratify), VERSION]
    entries = (plan.entries(0, note) for note in cohort if isinstance(note, Note) and not plan.filter.refusal(note))
    fields = (entry.fields for some in entries if not isinstance(some, str) for entry in some)
    # The first keeps all its columns, for the message that lists them.
    labels = pd.DataFrame([own if not n else {c: own[c] for c in columns if c in own} for n, own in enumerate(fields)])
    if len(labels):
        classes(labels.fillna(""), labels.index.to_series(), wanted, plan.seed)


def _group(kind: str, value: str) -> str:
    name = grouped(kind, value)
    return _YES_NO.get(name, name)


def _balanced(table: pd.DataFrame, strata: "pd.Series[str]") -> pd.DataFrame:
    """The same mix of classes in every stratum, so that the stratum says nothing of the class."""
    sizes = pd.crosstab(strata, table.positive).reindex(columns=[False, True], fill_value=0)
    sizes = sizes[sizes.all(axis=1)].set_axis(["negative", "positive"], axis=1)
    ratio = max(1, int((sizes.negative // sizes.positive).min())) if len(sizes) else 1
    positives = strata.map(sizes.min(axis=1)).fillna(0)
    return table[
        table.groupby([strata, table.positive]).cumcount() < positives.where(table.positive, positives * ratio)
    ]
