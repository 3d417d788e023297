"""Cohort files in, notes out."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import SubstitutionTable
from clinaudit.notes.attributes.table import MOST_ROWS
from clinaudit.notes.cohorts import delimited, formats, names, tables
from clinaudit.notes.cohorts.cohort import SYNTHETIC, Cohort, open_cohort
from clinaudit.notes.cohorts.columns import NoTextColumn, UnclearColumn
from clinaudit.notes.cohorts.files import File, on_disk, uploaded
from clinaudit.notes.cohorts.filters import Filter
from clinaudit.notes.cohorts.headers import nothing_wanted
from clinaudit.notes.cohorts.records import Note, Notes, Skipped
from clinaudit.notes.text import decode_note

__all__ = [
    "SYNTHETIC",
    "Cohort",
    "Filter",
    "NoTextColumn",
    "Note",
    "Notes",
    "Skipped",
    "UnclearColumn",
    "one_note",
    "open_cohort",
    "open_table",
    "read_table",
    "read_texts",
]


def read_texts(path: Path, column: str | None = None) -> list[str]:
    """The texts alone, for work that does not count patients."""
    return [row.text for row in open_cohort(path, text=column, patient="none") if isinstance(row, Note)]


def one_note(data: bytes, name: str, keep_line_ends: bool = False) -> str:
    """The text of a file that should be one note. A table is refused, and C-CDA or FHIR gives its one document."""
    kind = Path(name.lower().removesuffix(".gz")).suffix
    if kind in (".xml", *tables.JSON):
        notes = (row for row in Cohort(uploaded(name, data), patient="none") if isinstance(row, Note))
        first, *others = itertools.islice(notes, 2)
        if not others:
            return first.text
    elif kind not in (*tables.TABLES, ".zip") and not delimited.looks_like_table(data, names.is_text):
        return decode_note(data, name, keep_line_ends)
    raise AuditError(
        f"{name} is a table or a set of notes, and this takes one note. Give a text file, or use `clinaudit audit`."
    )


def open_table(path: str | Path) -> SubstitutionTable:
    if not Path(path).expanduser().is_file():
        raise AuditError(f"There is no file {path}.")
    return read_table(on_disk(Path(path))[0])


def read_table(file: File) -> SubstitutionTable:
    """A substitution table from a CSV, TSV or spreadsheet."""
    if file.kind not in (*tables.DELIMITED, *tables.SHEETS, ".txt"):
        raise AuditError(f"{file.name} must be a CSV, TSV or Excel file.")
    with formats.reading(file):
        header, rows = formats.grid(file, nothing_wanted)
        return SubstitutionTable(_trimmed(header.cells), tuple(map(_trimmed, itertools.islice(rows, MOST_ROWS + 1))))


def _trimmed(row: Sequence[object]) -> tuple[str, ...]:
    cells = [tables.cell(value).strip() for value in row]
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)
