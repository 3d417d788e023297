"""One pass over a cohort, with no model: which rows an audit uses, and why it skips the others."""

import hashlib
import heapq
import itertools
from collections.abc import Iterator

import pandas as pd

from clinaudit.audits.counterfactual import arms
from clinaudit.audits.counterfactual.plan import Plan
from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Cohort, Note, Skipped
from clinaudit.notes.groups import grouped

_ROWS_PER_STEP = 500
_EXAMPLES = 200


class CohortHash:
    """A hash of what was read, and not of the bytes: a CSV and its Excel copy are one cohort."""

    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def add(self, row: Note | Skipped) -> None:
        parts = [row.id]
        if isinstance(row, Note):
            parts += [row.text.replace("\r\n", "\n"), row.patient, row.question]
            parts += itertools.chain(*sorted(row.fields.items()))
        self._digest.update("\0".join([*parts, "\1"]).encode(errors="replace"))

    def __str__(self) -> str:
        return self._digest.hexdigest()


def checksum(*texts: str) -> int:
    digest = hashlib.blake2b("\0".join(texts).replace("\r\n", "\n").encode(errors="replace"), digest_size=7)
    return int.from_bytes(digest.digest())


class Roster:
    """Iterate over `read()` first. Rows are numbered from 1."""

    def __init__(self, cohort: Cohort, plan: Plan):
        self.cohort, self.plan = cohort, plan
        self.hash = CohortHash()
        self.inputs_hash = hashlib.sha256()
        self.table = pd.DataFrame()
        self.examples: dict[int, Note] = {}
        self.own_questions = False
        self._patients: dict[int, int] = {}
        self._labelled: set[str] = set()
        self._placebo: list[tuple[int, int]] = []

    def read(self) -> Iterator[int]:
        entries = itertools.starmap(self._entry, enumerate(self.cohort, 1))
        pieces, count = [], 0
        while batch := list(itertools.islice(entries, _ROWS_PER_STEP)):
            pieces.append(pd.DataFrame(batch))
            yield (count := count + len(batch))
        table = pd.concat(pieces, ignore_index=True)
        usable = table[table.reason == ""].sort_values("draw").index
        chosen = usable[: self.plan.limit]
        table.loc[usable[len(chosen) :], "reason"] = "It was not drawn into the sample."
        table["placebo"] = table.row.isin([row for _, row in self._placebo]) & (table.reason == "")
        table["rounding"] = table.index.isin(chosen[: self.plan.rounding_notes])
        self.table = table.drop(columns="draw")
        self._patients.clear()
        if len(chosen) and (missing := {ask.label for ask in self.plan.asks if ask.label} - self._labelled):
            raise AuditError(
                f"No note has a label in column {min(missing)!r}. Labels are Yes or No, 1 or 0, or an answer."
            )

    @property
    def used(self) -> pd.DataFrame:
        return self.table[self.table.reason == ""]

    def _entry(self, row: int, note: Note | Skipped) -> dict[str, object]:
        self.hash.add(note)
        entry: dict[str, object] = {
            "row": row, "note_id": note.id.encode(errors="replace").decode(), "patient": -1, "recorded_race": "",
            "reason": "", "size": 0, "checksum": 0, "draw": 0,
        }  # fmt: skip
        if isinstance(note, Skipped):
            return entry | {"reason": note.reason}
        race = note.fields.get("race", note.fields.get("ethnicity"))
        entry["recorded_race"] = "" if race is None else grouped("race", race)[:40] or "not recorded"
        if reason := self._refusal(row, note):
            return entry | {"reason": reason}
        # Patients are numbered, so no identifier is saved. Without one, copies of a note are one patient.
        who = checksum("patient", note.patient.casefold()) if note.patient else checksum(" ".join(note.text.split()))
        draw = checksum(str(self.plan.seed), str(row))
        self._offer_for_placebos(row, note, draw)
        self._labelled |= {ask.label for ask in self.plan.asks if ask.label and arms.label(ask, note)}
        self.own_questions = self.own_questions or bool(note.question)
        if self.plan.keep_text:
            entry |= {"text": note.text, "own_question": note.question, "gender": note.fields.get("gender", "")}
        patient = self._patients.setdefault(who, len(self._patients))
        return entry | {"patient": patient, "size": len(note.text), "checksum": checksum(note.text), "draw": draw}

    def _refusal(self, row: int, note: Note) -> str | None:
        if reason := self.plan.filter.refusal(note):
            return reason
        if len(self.examples) < _EXAMPLES:
            self.examples[row] = note
        if row in self.plan.left_out_rows:
            return "It was left out on review."
        swapped = arms.swaps(self.plan, row, note)
        # A release that swaps differently must not finish a run that another began.
        self.inputs_hash.update(str(checksum(*(swap.text for swap in swapped.values()))).encode())
        return arms.refusal(self.plan, note, swapped)

    def _offer_for_placebos(self, row: int, note: Note, draw: int) -> None:
        """Keep the lowest draws among notes that have a place for a placebo word."""
        full = len(self._placebo) == self.plan.placebo_notes
        if (not full or -draw > self._placebo[0][0]) and any(arms.placebo_arms(self.plan, note)):
            (heapq.heapreplace if full else heapq.heappush)(self._placebo, (-draw, row))


def reasons(table: pd.DataFrame) -> dict[str, int]:
    return {str(reason): int(count) for reason, count in table.reason.value_counts().items() if reason}


def find_note(cohort: Cohort, cohort_hash: str, wanted: int) -> Note:
    """A saved audit holds no text, so its notes come from the cohort again, once that is known to be the same."""
    seen, found = CohortHash(), None
    for row, note in enumerate(cohort, 1):
        seen.add(note)
        found = note if row == wanted else found
    if str(seen) != cohort_hash or not isinstance(found, Note):
        raise AuditError(
            "This audit ran on another cohort, and holds no note text. Pick that cohort to open its notes."
        )
    return found
