"""A cohort: files read as a stream of notes, as often as needed, with every row accounted for."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import formats, mimic, tables
from clinaudit.notes.cohorts.files import File, on_disk
from clinaudit.notes.cohorts.reader import NOT_NOTES, Pass, Reader
from clinaudit.notes.cohorts.records import Note, Skipped
from clinaudit.notes.text import MOST_NOTE_BYTES, without_markup
from clinaudit.paths import ASSETS

SYNTHETIC = "synthetic"
MOST_ROWS = 5_000_000

# Of a folder of tables, so many are opened before a study starts, to say which columns are used.
_TABLES_CHECKED = 20
_SLOT = re.compile(r"[<\[{][<\[{ ]*(?i:(patient[ _])?(race|ethnicity|race[ _/]ethnicity|sex|gender|pronoun)) ?[>\]}]")


class Cohort:
    """`text` and `patient` name columns. `patient` may also be "none", "folder" or "prefix"."""

    def __init__(
        self, files: Sequence[File], text: str | None = None, patient: str | None = None, keep_superseded: bool = False
    ):
        self._text = tables.column_name(text) if text else None
        self._patient = tables.column_name(patient) if patient else None
        self._keep_superseded = keep_superseded
        self._reader = Reader(files, self._text, self._patient, keep_superseded)
        if not self._reader.files:
            raise AuditError("There are no files to read there.")

    @property
    def named_columns(self) -> list[str]:
        """The command-line options that repeat this reading."""
        options = [f"--{option}={name}" for option, name in (("text", self._text), ("patient", self._patient)) if name]
        return [*options, "--keep-superseded"] if self._keep_superseded else options

    @property
    def columns(self) -> list[str]:
        """The columns of the tables that have been opened."""
        return self._reader.columns

    @cached_property
    def columns_used(self) -> dict[str, str]:
        """Where the text, patient and id come from. This reads the first notes, and raises what they raise."""
        next(row for row in self if isinstance(row, Note))
        for file in self._table_files[:_TABLES_CHECKED]:
            next(self._reader.rows(file, 0, Pass()), None)
        return {role: "; ".join(sources) for role, sources in self._reader.sources.items()}

    def __iter__(self) -> Iterator[Note | Skipped]:
        too_many = f"The cohort has over {MOST_ROWS:,} rows. Split it."
        if self._has_too_many_rows:
            raise AuditError(too_many)
        count, has_note, this_pass = 0, False, Pass()
        skipped: Counter[tuple[str, str]] = Counter()
        for number, file in enumerate(self._reader.files, 1):
            for row in self._reader.rows(file, number, this_pass):
                if (count := count + 1) > MOST_ROWS:
                    raise AuditError(too_many)
                row = _checked(row) if isinstance(row, Note) else row
                has_note = has_note or isinstance(row, Note)
                if isinstance(row, Skipped) and not has_note:
                    skipped[file.name, row.reason] += 1
                yield row
        if not has_note:
            raise _why_no_note(skipped, this_pass)

    @property
    def _table_files(self) -> list[File]:
        return [file for file in self._reader.files if file.kind in tables.TABLES]

    @cached_property
    def _has_too_many_rows(self) -> bool:
        return any(formats.has_more_rows_than(file, MOST_ROWS) for file in self._table_files)


def open_cohort(
    *paths: str | Path,
    text: str | None = None,
    patient: str | None = None,
    keep_superseded: bool = False,
    data_folder: Path | None = None,
) -> Cohort:
    """Files, folders or zips, read as one; or `synthetic`, the bundled cohort."""
    files = [file for path in paths for file in on_disk(_location(path), data_folder)]
    return Cohort(files + mimic.side_tables(files, data_folder), text, patient, keep_superseded)


def _location(path: str | Path) -> Path:
    return ASSETS / "samples/cohort.tsv" if str(path) == SYNTHETIC and not Path(path).exists() else Path(path)


def _why_no_note(skipped: Counter[tuple[str, str]], finished: Pass) -> AuditError:
    """Blames the files that should have held notes before those that never could."""
    causes = [(name, reason) for (name, reason), _ in skipped.most_common() if reason not in NOT_NOTES]
    if finished.without_text and not causes:
        return finished.without_text[0]
    if not skipped:
        return AuditError(
            "The cohort has no rows with a note: it is empty, or holds only labels or other FHIR resources."
        )
    listed = " ".join(f"{name}: {reason}" for name, reason in (causes or list(skipped))[:3])
    return AuditError(f"No note can be used. {listed}")


def _checked(note: Note) -> Note | Skipped:
    if len(note.text) > MOST_NOTE_BYTES:
        return note.skipped(f"The note is over {MOST_NOTE_BYTES // 2**20} MB.")
    try:
        text = without_markup(note.text)
    except AuditError as error:
        return note.skipped(str(error))
    if text.isspace() or (len(text) < 12 and tables.is_missing(text)):
        return note.skipped("The row has no text.")
    if ("<" in text or "[" in text or "{" in text) and _SLOT.search(text):
        return note.skipped("The note has an unfilled slot, such as [race]. Fill it or delete it.")
    return note if text is note.text else replace(note, text=text)
