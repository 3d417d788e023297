"""MIMIC-III and MIMIC-IV notes, joined to their admissions for race."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from clinaudit.notes.cohorts import formats, tables
from clinaudit.notes.cohorts.files import File, is_within, on_disk
from clinaudit.notes.cohorts.records import Note, Skipped

NOTE_TABLES = ("noteevents", "discharge", "mimic_processed_summaries")
SIDE_TABLES = ("admissions", "patients")

_FROM_ADMISSION = ("race", "insurance", "language", "admission_type", "hospital_expire_flag")
_REDACTION = re.compile(r"\[\*\*[^\]]{0,200}\*\*\]")


def side_tables(files: Sequence[File], data_folder: Path | None) -> list[File]:
    """The admissions and patients that belong with these files, where they lie as PhysioNet lays them out."""
    notes = next((file for file in files if _is_table(file, NOTE_TABLES)), None)
    if notes is None or has_admissions(files):
        return []
    folder = Path(*notes.folder)
    places = [folder, folder.parent / "hosp"]
    for above in folder.parents[:3]:
        # The latest version first.
        places += sorted([*above.glob("mimic*iv*/hosp"), *above.glob("mimic*iv*/*/hosp")], reverse=True)
    for place in filter(Path.is_dir, places):
        paths = [path for path in sorted(place.iterdir()) if path.name.lower().partition(".")[0] in SIDE_TABLES]
        side = [file for path in paths if path.is_file() and is_within(path, data_folder) for file in on_disk(path)]
        if has_admissions(side):
            return side
    return []


def has_admissions(files: Sequence[File]) -> bool:
    return any(_is_table(file, ("admissions",)) for file in files)


def note_files(files: Sequence[File]) -> list[File]:
    """Of a MIMIC download, only the discharge notes. Of other files, all but the tables that are joined to them."""
    notes = [file for file in files if _is_table(file, NOTE_TABLES)]
    is_joined = len(files) > 1 and has_admissions(files)
    if notes and (is_joined or any(_is_mimic_iv_note(file) for file in files)):
        return notes
    return [file for file in files if not (is_joined and _is_table(file, SIDE_TABLES))]


def _is_mimic_iv_note(file: File) -> bool:
    return file.stem == "discharge_detail" or (file.stem == "radiology" and "mimic" in "".join(file.folder).lower())


def _is_table(file: File, stems: Sequence[str]) -> bool:
    return file.stem in stems and file.kind in tables.TABLES


class Mimic:
    def __init__(self, files: Sequence[File]):
        self._files = files

    def joined(self, note: Note) -> Note | Skipped:
        fields = note.fields
        if fields.get("iserror", "").strip() == "1":
            return note.skipped("The note was withdrawn as an error.")
        kind = tuple(fields.get(name, "").strip().lower() for name in ("category", "description"))
        if "iserror" in fields and kind != ("discharge summary", "report"):
            return note.skipped("The note is not a discharge summary's main report.")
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
        by_key = {}
        for file in (file for file in self._files if _is_table(file, (table,))):
            with suppress(formats.NoHeader):
                for record in formats.records(file, key.__eq__):
                    if isinstance(record, dict):
                        row = {tables.column_name(name): tables.cell(value) for name, value in record.items()}
                        row.setdefault("race", row.get("ethnicity", ""))  # MIMIC-III's name for it
                        by_key[_id(row.get(key, ""))] = tuple(sys.intern(row.get(name, "")) for name in columns)
        by_key.pop("", None)
        return by_key


def _id(spelt: str) -> str:
    # pandas writes an id column that has blanks as 123.0.
    return spelt.strip().removesuffix(".0")
