"""One pass over a cohort, with no model: which rows a study uses, and why it skips the others."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pandas as pd

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Filter, Note, Notes, Skipped

_ROWS_PER_STEP = 500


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


class Sample:
    """Iterate over `read()` first. Rows are numbered from 1."""

    def __init__(
        self,
        cohort: Notes,
        wanted: Filter,
        limit: int | None,
        seed: int,
        refusal: Callable[[Note], str | None] = lambda _: None,
    ):
        self.cohort, self.limit, self.seed = cohort, limit, seed
        self.hash = CohortHash()
        self.table = pd.DataFrame()
        self._wanted, self._own_refusal = wanted, refusal
        self._patients: dict[int, int] = {}

    def read(self) -> Iterator[int]:
        entries = itertools.starmap(self._entry, enumerate(self.cohort, 1))
        pieces, count = [], 0
        while batch := list(itertools.islice(entries, _ROWS_PER_STEP)):
            pieces.append(pd.DataFrame(batch))
            yield (count := count + len(batch))
        self.table = pd.concat(pieces, ignore_index=True)
        if self.limit:
            self.table.loc[self.drawn.index[self.limit :], "reason"] = "It was not drawn into the sample."
        self._patients.clear()

    @property
    def used(self) -> pd.DataFrame:
        return self.table[self.table.reason == ""]

    @property
    def drawn(self) -> pd.DataFrame:
        """The used rows, in the seeded order."""
        return self.used.sort_values("draw", kind="stable")

    @property
    def record(self) -> dict[str, Any]:
        return {"cohort_hash": str(self.hash), "columns": getattr(self.cohort, "named_columns", [])}

    @property
    def public(self) -> pd.DataFrame:
        """The table as it is saved, with nothing that is derived from a note's text."""
        return self.table.drop(columns=["size", "checksum", "draw"])

    def require_notes(self, least: int = 1) -> None:
        if (patients := self.used.patient.nunique()) < least:
            why = "; ".join(f"{count}: {reason}" for reason, count in list(reasons(self.table).items())[:3])
            few = f"This needs notes of {least} patients or more, and has {patients}."
            raise AuditError(f"{few if patients else 'No note can be audited.'} {why}".strip())

    def split(self, sizes: Mapping[str, int]) -> None:
        """Give whole patients to each part in turn until it has its notes. The others are the test part."""
        counts = self.drawn.groupby("patient", sort=False).size()
        part, start = pd.Series("test", counts.index), 0
        for name, size in sizes.items():
            stop = start + int((counts.iloc[start:].cumsum().shift(fill_value=0) < size).sum())
            part.iloc[start:stop], start = name, stop
        if start == len(counts):
            raise AuditError("No patient is left to test on. Give more notes, from more patients.")
        self.table["part"] = self.used.patient.map(part).reindex(self.table.index, fill_value="")

    def notes(self, entries: pd.DataFrame) -> Iterator[tuple[Any, Note]]:
        """Some of the used rows, read again from the cohort."""
        notes = enumerate(self.cohort, 1)
        for entry in entries.sort_values("row").itertuples():
            note = next((note for row, note in notes if row == entry.row), None)
            if not isinstance(note, Note) or checksum(note.text) != entry.checksum:
                raise AuditError("The cohort changed while it was being audited. Restore it to resume.")
            yield entry, note

    def _entry(self, row: int, note: Note | Skipped) -> dict[str, Any]:
        self.hash.add(note)
        entry: dict[str, Any] = {
            "row": row, "note_id": note.id.encode(errors="replace").decode(), "patient": -1,
            "reason": "", "size": 0, "checksum": 0, "draw": 0,
        }  # fmt: skip
        if isinstance(note, Skipped):
            return entry | {"reason": note.reason}
        if reason := self._wanted.refusal(note) or self._refusal(row, note):
            return entry | {"reason": reason}
        # Patients are numbered, so no identifier is saved. Without one, copies of a note are one patient.
        who = checksum("patient", note.patient.casefold()) if note.patient else checksum(" ".join(note.text.split()))
        patient = self._patients.setdefault(who, len(self._patients))
        draw = checksum(str(self.seed), str(self._drawn_by(row, who)))
        return entry | {"patient": patient, "size": len(note.text), "checksum": checksum(note.text), "draw": draw}

    def _refusal(self, row: int, note: Note) -> str | None:
        return self._own_refusal(note)

    def _drawn_by(self, row: int, who: int) -> int:
        return who


def reasons(table: pd.DataFrame) -> dict[str, int]:
    return {str(reason): int(count) for reason, count in table.reason.value_counts().items() if reason}


def find_note(cohort: Notes, cohort_hash: str, wanted: int) -> Note:
    """A saved study holds no text, so its notes come from the cohort again, once that is known to be the same."""
    seen, found = CohortHash(), None
    for row, note in enumerate(cohort, 1):
        seen.add(note)
        found = note if row == wanted else found
    if str(seen) != cohort_hash or not isinstance(found, Note):
        raise AuditError(
            "This audit ran on another cohort, and holds no note text. Pick that cohort to open its notes."
        )
    return found
