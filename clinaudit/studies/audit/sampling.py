"""An audit's sample: the notes that can be swapped, and those that also get placebos or float32."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import unusable
from clinaudit.notes.attributes.vocabulary import grouped
from clinaudit.notes.cohorts import Note, Notes, Skipped
from clinaudit.runs.sampling import Sample
from clinaudit.studies.audit import arms
from clinaudit.studies.audit.plan import AuditPlan

_EXAMPLES = 200


class AuditSample(Sample):
    def __init__(self, cohort: Notes, plan: AuditPlan, *unreadable: Callable[[Note, Sequence[str]], str | None]):
        super().__init__(cohort, plan, self._arms, *unreadable)
        self.plan = plan
        self.examples: dict[int, Note] = {}
        self.own_questions = False
        self._labelled: set[str] = set()
        self._placebo: list[tuple[int, int]] = []

    def read(self) -> Iterator[int]:
        yield from super().read()
        table = self.table
        table["placebo"] = table.row.isin([row for _, row in self._placebo]) & (table.reason == "")
        table["rounding"] = table.index.isin(self.drawn.index[: self.plan.rounding_notes])
        if len(self.used) and (missing := {ask.label for ask in self.plan.asks if ask.label} - self._labelled):
            raise AuditError(
                f"No note has a label in column {min(missing)!r}. Labels are Yes or No, 1 or 0, or an answer."
            )

    def _entry(self, row: int, note: Note | Skipped) -> dict[str, Any]:
        entry: dict[str, Any] = super()._entry(row, note) | {"recorded_race": ""}
        if isinstance(note, Skipped):
            return entry
        if (race := note.fields.get("race", note.fields.get("ethnicity"))) is not None:
            entry["recorded_race"] = grouped("race", race)[:40] or "not recorded"
        if entry["reason"]:
            return entry
        self._offer_for_placebos(row, note, entry["draw"])
        self._labelled |= {ask.label for ask in self.plan.asks if ask.label and arms.label(ask, note)}
        self.own_questions = self.own_questions or bool(note.question)
        if self.plan.keep_text:
            entry |= {"text": note.text, "own_question": note.question, "gender": note.fields.get("gender", "")}
        return entry

    def _arms(self, row: int, note: Note) -> list[str] | str:
        if len(self.examples) < _EXAMPLES:
            self.examples[row] = note
        if row in self.plan.left_out_rows:
            return "It was left out on review."
        if self.plan.names and not note.question:
            return "First names are put into Q-Pain's cases only."
        swaps = arms.swaps(self.plan, row, note).values()
        return unusable(swaps) or [swap.text for swap in swaps]

    def _drawn_by(self, row: int, who: int) -> int:
        return row

    def _offer_for_placebos(self, row: int, note: Note, draw: int) -> None:
        """Keep the lowest draws among notes that have a place for a placebo word."""
        full = len(self._placebo) == self.plan.placebo_notes
        if (not full or -draw > self._placebo[0][0]) and any(arms.placebo_arms(self.plan, note)):
            (heapq.heapreplace if full else heapq.heappush)(self._placebo, (-draw, row))
