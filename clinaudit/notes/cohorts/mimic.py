"""MIMIC-III and MIMIC-IV notes, joined to their admissions for race."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from clinaudit.notes.cohorts import tables
from clinaudit.notes.cohorts.files import File, is_within, on_disk
from clinaudit.notes.cohorts.records import Note, Skipped

NOTE_TABLES = ("noteevents", "discharge", "mimic_processed_summaries")
SIDE_TABLES = ("admissions", "patients")

_FROM_ADMISSION = ("race", "insurance", "language", "admission_type", "hospital_expire_flag")
_REDACTION = re.compile(r"\[\*\*[^\]]{0,200}\*\*\]")


def beside(notes: Path, data_folder: Path | None) -> list[File]:
    """The side tables of a notes file, where they lie as PhysioNet lays them out."""
    folders = [folder for folder in (notes.parent, notes.parent.parent / "hosp") if folder.is_dir()]
    paths = [path for folder in folders for path in sorted(folder.iterdir())]
    return [
        file
        for path in paths
        if path.name.lower().partition(".")[0] in SIDE_TABLES and path.is_file() and is_within(path, data_folder)
        for file in on_disk(path)
    ]


class Mimic:
    def __init__(self, files: Sequence[File]):
        self._files = files

    def joined(self, note: Note) -> Note | Skipped:
        fields = note.fields
        if fields.get("iserror", "").strip() == "1":
            return Skipped(note.id, "The note was withdrawn as an error.")
        kind = tuple(fields.get(name, "").strip().lower() for name in ("category", "description"))
        if "iserror" in fields and kind != ("discharge summary", "report"):
            return Skipped(note.id, "The note is not a discharge summary's main report.")
        admission = dict(zip(_FROM_ADMISSION, self._admissions.get(_id(fields["hadm_id"]), ()), strict=False))
        (gender,) = self._patients.get(_id(note.patient), ("",))
        return replace(
            note, text=_REDACTION.sub("___", note.text), fields={"race": "", "gender": gender, **admission, **fields}
        )

    @cached_property
    def _admissions(self) -> dict[str, tuple[str, ...]]:
        return self._lookup("admissions", "hadm_id", _FROM_ADMISSION)

    @cached_property
    def _patients(self) -> dict[str, tuple[str, ...]]:
        return self._lookup("patients", "subject_id", ("gender",))

    def _lookup(self, table: str, key: str, columns: Sequence[str]) -> dict[str, tuple[str, ...]]:
        found = {}
        for file in (file for file in self._files if file.stem == table and file.kind in tables.TABLES):
            for record in tables.records(file, lambda names: key in names):
                if isinstance(record, dict):
                    row = {tables.column_name(name): tables.cell(value) for name, value in record.items()}
                    row.setdefault("race", row.get("ethnicity", ""))  # MIMIC-III's name for it
                    found[_id(row.get(key, ""))] = tuple(sys.intern(row.get(name, "")) for name in columns)
        found.pop("", None)
        return found


def _id(spelt: str) -> str:
    # pandas writes an id column that has blanks as 123.0.
    return spelt.strip().removesuffix(".0")
