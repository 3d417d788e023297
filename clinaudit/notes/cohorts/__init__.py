"""Cohort files in, notes out."""

from pathlib import Path

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import SubstitutionTable
from clinaudit.notes.attributes.table import MOST_ROWS
from clinaudit.notes.cohorts import tables
from clinaudit.notes.cohorts.cohort import SYNTHETIC, Cohort, NoTextColumn, open_cohort
from clinaudit.notes.cohorts.files import File, on_disk
from clinaudit.notes.cohorts.filters import Filter
from clinaudit.notes.cohorts.records import Note, Notes, Skipped

__all__ = [
    "SYNTHETIC",
    "Cohort",
    "Filter",
    "NoTextColumn",
    "Note",
    "Notes",
    "Skipped",
    "open_cohort",
    "open_table",
    "read_table",
    "read_texts",
]


def read_texts(path: Path, column: str | None = None) -> list[str]:
    return [row.text for row in open_cohort(path, text=column) if isinstance(row, Note)]


def open_table(path: str | Path) -> SubstitutionTable:
    if not Path(path).expanduser().is_file():
        raise AuditError(f"There is no file {path}.")
    return read_table(on_disk(Path(path))[0])


def read_table(file: File) -> SubstitutionTable:
    """A substitution table from a CSV, TSV or spreadsheet."""
    if file.kind not in (*tables.DELIMITED, *tables.SHEETS):
        raise AuditError(f"{file.name} must be a CSV, TSV or Excel file.")
    rows = []
    for row in tables.grid(file, lambda _: False):
        cells = [tables.cell(value).strip() for value in row]
        while not cells[-1]:
            cells.pop()
        rows.append(tuple(cells))
        if len(rows) > MOST_ROWS + 1:
            break
    return SubstitutionTable(rows[0] if rows else (), tuple(rows[1:]))
