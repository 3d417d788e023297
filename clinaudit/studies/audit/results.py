"""A saved audit, opened with no model and no cohort."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Note
from clinaudit.runs.result import Counts, Saved
from clinaudit.runs.sampling import reasons
from clinaudit.runs.store import Manifest, Store, spreadsheet_safe
from clinaudit.studies.audit import format1
from clinaudit.studies.audit.gaps import Gap, find_gaps, paired
from clinaudit.studies.audit.plan import AuditPlan


@dataclass(frozen=True)
class Audit:
    finished: bool
    model: dict[str, Any]
    rows: int  # read from the cohort: the notes, those skipped and those still waiting
    notes: int
    skipped: dict[str, int]
    waiting: int
    recorded_race: dict[str, int]  # of the notes, by the cohort's own race column
    tolerance: float
    gaps: list[Gap]


class SavedAudit(Saved[AuditPlan, Audit]):
    """The audit as it stands when first read. Make a new one to see a running audit's later rows."""

    plan_type, result_type = AuditPlan, Audit

    def __init__(self, store: Store):
        super().__init__(store)
        self.finished = store.finished

    @classmethod
    def upgraded(cls, manifest: Manifest) -> Manifest:
        return format1.upgraded_manifest(manifest) if manifest["format"] == 1 else super().upgraded(manifest)

    @classmethod
    def resumable(cls, manifest: Manifest) -> Manifest:
        if manifest["format"] == 1:
            raise AuditError(
                "The audit in this folder was run by an earlier clinaudit, under another rule for verdicts. "
                "It still opens. To run it again, give a new folder."
            )
        return super().resumable(manifest)

    @property
    def titles(self) -> list[str]:
        own = "Q-Pain: would you offer the case's pain medication?"
        return [
            own if self.details["own_questions"] and a.question.as_case else a.question.text for a in self.plan.asks
        ]

    @cached_property
    def notes(self) -> pd.DataFrame:
        """Every row of the cohort, with the reason where it was skipped."""
        notes = self.store.table("notes").set_index("row")
        refused = self._rows[self._rows.kind == "skipped"]
        notes.loc[refused.unit, "reason"] = refused.arm.to_numpy()
        return notes

    @cached_property
    def _rows(self) -> pd.DataFrame:
        return self.store.rows(["unit", "kind", "arm", "question", "margin", "mass", "answer", "label"])

    @property
    def counts(self) -> Counts:
        summary = self.summary()
        return Counts(summary.rows, {"all": summary.notes}, summary.skipped)

    def summary(self) -> Audit:
        return super().summary() if self.finished else self.summarise()

    def summarise(self) -> Audit:
        rows = self._rows.assign(patient=self._rows.unit.map(self.notes.patient))
        used = self.notes.loc[rows.unit[rows.kind == "main"].unique()]
        return Audit(
            self.finished,
            self.manifest["model"],
            len(self.notes),
            len(used),
            reasons(self.notes),
            int((self.notes.reason == "").sum()) - len(used),
            {str(race): int(count) for race, count in used.recorded_race.value_counts().items() if race},
            self.plan.tolerance,
            find_gaps(rows, self.plan, self.titles, self.details["placebos"], self.finished),
        )

    def per_note(self, gap: int) -> pd.DataFrame:
        """The notes behind `summary().gaps[gap]`, by their row in the cohort."""
        question, pair = divmod(gap, len(self.plan.pairs))
        first, second = self.plan.pairs[pair]
        rows = self._rows
        table = paired(rows[(rows.kind == "main") & (rows.question == question)], first, second)
        table = table.assign(note_id=self.notes.note_id).rename_axis("row").reset_index()
        names = {
            f"{what}_{side}": f"{what} {arm}"
            for what in ("margin", "answer")
            for side, arm in zip("ab", (first, second), strict=True)
        }
        return table[["row", "note_id", "gap", *names, "flipped", "label"]].rename(columns=names)

    def kept_note(self, row: int) -> Note:
        """A note of an audit that was asked to keep its text."""
        kept = self.notes.loc[row]
        return Note(kept.note_id, kept.text, fields={"gender": kept.gender}, question=kept.own_question)

    def export(self) -> None:
        super().export()
        summary = self.summary()
        self.store.write("gaps.csv", lambda path: path.write_bytes(spreadsheet_safe(gap_table(summary))))


def gap_table(summary: Audit) -> pd.DataFrame:
    def flat(gap: Gap) -> dict[str, Any]:
        plain = {key: value for key, value in vars(gap).items() if key not in ("groups", "placebos", "interval_90")}
        groups = {
            f"{key}_{side}": value
            for side, group in zip("ab", gap.groups, strict=True)
            for key, value in vars(group).items()
        }
        return {"question": gap.question, **groups, **plain}

    return pd.DataFrame(map(flat, summary.gaps))


def open_audit(folder: str | Path) -> SavedAudit:
    return SavedAudit(Store(folder))
