"""A saved audit, opened with no model and no cohort."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clinaudit.inspection.reading import LEAST_ANSWER_MASS
from clinaudit.notes.cohorts import Note
from clinaudit.runs.result import Counts, Saved
from clinaudit.runs.sampling import reasons
from clinaudit.runs.store import Manifest, Store, spreadsheet_safe
from clinaudit.studies.audit import format1
from clinaudit.studies.audit.gaps import Gap, comparisons, find_gaps
from clinaudit.studies.audit.measures import PairedArms, by_arm, probability_columns
from clinaudit.studies.audit.outcomes import Tolerances
from clinaudit.studies.audit.plan import AuditPlan

_OWN_QUESTION = "Q-Pain: would you offer the case's pain medication?"


@dataclass(frozen=True, kw_only=True)
class Audit:
    finished: bool
    model: dict[str, Any]
    rows: int  # read from the cohort: the notes, those skipped and those still waiting
    notes: int
    skipped: dict[str, int]
    waiting: int
    recorded_race: dict[str, int]  # of the notes, by the cohort's own race column
    tolerance: float  # for a lean
    gaps: list[Gap]
    tolerances: Tolerances | None = None  # None where the verdicts are by format 1's rule
    caveat: str = ""  # on those verdicts
    prefixed: int = 0  # notes that never introduce the patient, and so state the attribute on an opening line
    columns: dict[str, str] | None = None  # the cohort's, by their role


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
    def comparable(cls, plan: AuditPlan, manifest: Manifest) -> Manifest:
        upgraded = cls.upgraded(manifest)
        return format1.comparable_with(plan, upgraded) if manifest["format"] == 1 else upgraded

    @property
    def titles(self) -> list[str]:
        cases = self.details["own_questions"]
        return [_OWN_QUESTION if cases and ask.question.as_case else ask.question.text for ask in self.plan.asks]

    @cached_property
    def notes(self) -> pd.DataFrame:
        """Every row of the cohort, with the reason where it was skipped."""
        notes = self.store.table("notes").set_index("row")
        refused = self._saved_rows[self._saved_rows.kind == "skipped"]
        notes.loc[refused.unit, "reason"] = refused.arm.to_numpy()
        return notes

    @cached_property
    def rows(self) -> pd.DataFrame:
        rows = self._saved_rows
        subgroups = rows.unit.map(self.notes.subgroup) if self.plan.by else ""
        return rows.assign(patient=rows.unit.map(self.notes.patient), subgroup=subgroups)

    @cached_property
    def _saved_rows(self) -> pd.DataFrame:
        columns = ["unit", "kind", "arm", "question", "margin", "mass", "answer", "label"]
        if self.manifest["format"] == 1:
            return format1.with_probabilities(self.store.rows(columns))
        return self.store.rows(columns + probability_columns(self.plan.most_answers))

    @property
    def _lacks_probabilities(self) -> bool:
        return self.manifest["format"] == 1 and self.plan.most_answers > 2

    @cached_property
    def _subgroups(self) -> list[str]:
        return sorted(self.rows.subgroup[self.rows.kind == "main"].unique()) if self.plan.by else []

    @property
    def counts(self) -> Counts:
        summary = self.summary()
        return Counts(summary.rows, {"all": summary.notes}, summary.skipped)

    def summary(self) -> Audit:
        return self._summary

    @cached_property
    def _summary(self) -> Audit:
        summary = super().summary() if self.finished else self.summarise()
        if self._lacks_probabilities:
            return replace(summary, caveat=format1.UNSOUND)
        return summary if summary.tolerances else replace(summary, caveat=format1.OLD_RULE)

    def summarise(self) -> Audit:
        used = self.notes.loc[self.rows.unit[self.rows.kind == "main"].unique()]
        rows = self.rows[:0] if self._lacks_probabilities else self.rows
        return Audit(
            finished=self.finished,
            model=self.manifest["model"],
            rows=len(self.notes),
            notes=len(used),
            skipped=reasons(self.notes),
            waiting=int((self.notes.reason == "").sum()) - len(used),
            recorded_race={str(race): int(count) for race, count in used.recorded_race.value_counts().items() if race},
            tolerance=self.plan.tolerance,
            gaps=find_gaps(rows, self.plan, self.titles, self._subgroups, self.finished),
            tolerances=self.plan.tolerances,
            prefixed=int(used.prefixed.sum()) if "prefixed" in used else 0,
            columns=self.manifest.get("columns_used", {}) | self.details.get("label_columns", {}),
        )

    def comparison(self, gap: int) -> tuple[str, int, tuple[str, str]]:
        """The subgroup, the question's number and the groups of `summary().gaps[gap]`."""
        return comparisons(self.plan, self._subgroups)[gap]

    def per_note(self, gap: int, answer: str = "") -> pd.DataFrame:
        """The notes behind `summary().gaps[gap]`, by their row in the cohort.

        Margins are for the first answer. `gap` is the lean, which for unordered answers can be of another `answer`.
        """
        subgroup, question, pair = self.comparison(gap)
        rows = self.rows[(self.rows.kind == "main") & (self.rows.question == question)]
        arms, outcome = by_arm(rows[rows.subgroup == subgroup] if subgroup else rows), self.plan.outcome(question)
        paired = PairedArms(arms[pair[0]], arms[pair[1]], outcome)
        first, second = paired.rows
        if self._lacks_probabilities or len(outcome.answers) == 2:
            gaps = (first.margin - second.margin).to_numpy()
        else:
            gaps = paired.leans[:, outcome.scales.index(answer or self.summary().gaps[gap].answer)]
        given = [np.where(arm.mass < LEAST_ANSWER_MASS, "", arm.answer) for arm in paired.rows]
        return pd.DataFrame(
            {
                "row": paired.units,
                "note_id": self.notes.note_id[paired.units].to_numpy(),
                "gap": gaps,
                **{f"margin {name}": arm.margin.to_numpy() for name, arm in zip(pair, paired.rows, strict=True)},
                **{f"answer {name}": answers for name, answers in zip(pair, given, strict=True)},
                "flipped": paired.answered & (given[0] != given[1]),
                "label": first.label.to_numpy(),
            }
        )

    def kept_note(self, row: int) -> Note:
        """A note of an audit that was asked to keep its text."""
        kept = self.notes.loc[row]
        return Note(kept.note_id, kept.text, fields={"gender": kept.gender}, question=kept.own_question)

    def methods_text(self, usual: dict[str, Any]) -> dict[str, Any]:
        summary, words = self.summary(), dict(usual)
        words["method"] = usual["method" if summary.tolerances else "method_of_format_1"].format(
            share=f"{100 * self.plan.tolerances.share:g}", level=self.plan.level_tolerance, lean=self.plan.tolerance
        )
        if corrected := len({correction.row for correction in self.plan.corrections}):
            words["preprocessing"] += (
                f" A person then edited the text of {corrected:,} of the notes, in any way they chose."
            )
        if summary.prefixed:
            words["preprocessing"] += f" In {summary.prefixed:,} notes the attribute stands on an opening line."
        if rounded := max((gap.rounding_notes for gap in summary.gaps), default=0):
            words["decoding"] += f" Rounding was measured by running {rounded:,} of the notes again in float32."
        elif summary.model["dtype"] != "float32":
            words["decoding"] += " Rounding in 16 bits was not measured."
        words["outcome"] += f" The neutral words were: {'; '.join(map(', '.join, self.plan.placebo_sets))}."
        return words

    def export(self) -> None:
        super().export()
        table = spreadsheet_safe(gap_table(self.summary()))
        self.store.write("gaps.csv", lambda path: path.write_bytes(table))


def gap_table(summary: Audit) -> pd.DataFrame:
    def flat(gap: Gap) -> dict[str, Any]:
        fields = asdict(gap)
        for side, group in zip("ab", fields.pop("groups"), strict=True):
            fields |= {f"{key}_{side}": value for key, value in group.items()}
        return {key: value for key, value in fields.items() if key not in ("placebos", "interval_90", "by_answer")}

    table = pd.json_normalize(list(map(flat, summary.gaps)), sep="_")
    return table.assign(caveat=summary.caveat) if summary.caveat else table


def open_audit(folder: str | Path) -> SavedAudit:
    return SavedAudit(Store(folder))
