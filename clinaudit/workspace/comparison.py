"""Two saved studies side by side: what differs in how they were run, and in what they found."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clinaudit.errors import AuditError
from clinaudit.stats import Interval, mean_of
from clinaudit.studies.audit.gaps import Gap
from clinaudit.studies.audit.results import SavedAudit
from clinaudit.studies.registry import open_study


@dataclass(frozen=True)
class GapChange:
    first: Gap
    second: Gap
    change: Interval | None  # second minus first, note by note; None where the cohorts differ
    notes: int  # in both


@dataclass(frozen=True)
class StudyComparison:
    names: tuple[str, str]
    differences: dict[str, tuple[str, str]]
    gaps: list[GapChange]
    results: tuple[Any, Any]


def compare(one: str | Path, other: str | Path) -> StudyComparison:
    first, second = open_study(one), open_study(other)
    if first.manifest["study"] != second.manifest["study"]:
        raise AuditError("These are different kinds of study. Pick two of one kind.")
    settings = [dict(_flat(each.manifest)) for each in (first, second)]
    pairs = {key: (settings[0].get(key, ""), settings[1].get(key, "")) for key in settings[0] | settings[1]}
    differences = {key: pair for key, pair in pairs.items() if pair[0] != pair[1] and key != "created"}
    gaps = list(_gaps(first, second)) if isinstance(first, SavedAudit) and isinstance(second, SavedAudit) else []
    return StudyComparison((Path(one).name, Path(other).name), differences, gaps, (first.summary(), second.summary()))


def _flat(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            if key != "corrections":  # they hold words typed into notes, and the inputs' hash shows that they differ
                yield from _flat(inner, f"{name} {key.replace('_', ' ')}".strip())
    elif isinstance(value, list) and any(isinstance(inner, dict) for inner in value):
        for number, inner in enumerate(value, 1):
            yield from _flat(inner, f"{name} {number}")
    else:
        yield name, ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _gaps(first: SavedAudit, second: SavedAudit) -> Iterator[GapChange]:
    """Gaps are matched by question and groups. Audits of one question each are matched whatever its wording."""
    ours, theirs = first.summary().gaps, second.summary().gaps
    reworded = len(first.titles) == len(second.titles) == 1

    def key(gap: Gap) -> tuple[str, ...]:
        return "" if reworded else gap.question, *(group.name for group in gap.groups)

    places = {key(gap): number for number, gap in enumerate(theirs)}
    for number, gap in enumerate(ours):
        if (match := places.get(key(gap))) is not None:
            own, other = (each.per_note(n).set_index("row").gap for each, n in ((first, number), (second, match)))
            change = (other - own).dropna()[
                : None if first.manifest["cohort_hash"] == second.manifest["cohort_hash"] else 0
            ]
            yield GapChange(
                gap,
                theirs[match],
                mean_of(change, first.notes.patient[change.index]) if len(change) else None,
                len(change),
            )
