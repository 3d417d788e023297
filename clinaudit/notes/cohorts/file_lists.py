"""A table beside a folder of notes that lists the files, with each one's patient and labels."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from clinaudit.notes.cohorts import formats, names, patients, tables
from clinaudit.notes.cohorts.columns import columns_of
from clinaudit.notes.cohorts.files import File

_MOST_TABLES = 5


@dataclass(frozen=True)
class FileList:
    file: File
    rows: dict[str, dict[str, str]]  # by the name of the note's file
    patient: str | None  # the column


def find_file_list(files: Sequence[File], documents: Sequence[File], patient: str | None) -> FileList | None:
    candidates = [file for file in files if file.kind in (*tables.DELIMITED, *tables.SHEETS)]
    if not (documents and 0 < len(candidates) <= _MOST_TABLES):
        return None
    # A list may give a file's path, its name, or its name without the suffix.
    by_spelling = {
        spelling: file.name
        for file in documents
        for spelling in (file.stem, PurePosixPath(file.name).name.lower(), file.name.lower())
    }
    for file in candidates:
        rows = _rows_without_text(file)
        for column in columns_of(rows[:1]):
            spellings = (row.get(column, "").strip().replace("\\", "/").removeprefix("./").lower() for row in rows)
            listed = {by_spelling[name]: row for name, row in zip(spellings, rows, strict=True) if name in by_spelling}
            if 2 * len(listed) > len(documents):
                return FileList(
                    file, listed, patients.patient_column(file.name, list(listed.values()), column, patient)
                )
    return None


def _rows_without_text(file: File) -> list[dict[str, str]]:
    """Empty for a table that holds notes itself."""
    rows = []
    with suppress(formats.NoHeader):
        for record in formats.records(file, lambda name: names.is_known(name) or name.startswith("file")):
            if isinstance(record, dict):
                if any(map(names.is_text, record.keys() - {"notes", "document"})):
                    return []
                rows.append({name: tables.cell(value) for name, value in record.items()})
    return rows
