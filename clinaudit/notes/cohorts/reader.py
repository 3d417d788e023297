"""Reads each file of a cohort in the way that its kind needs, and records where its notes' parts came from."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import challenges, delimited, formats, mimic, patients, tables
from clinaudit.notes.cohorts.columns import NoTextColumn, UnclearColumn, is_safe_id, is_serial
from clinaudit.notes.cohorts.fhir import Fhir
from clinaudit.notes.cohorts.file_lists import FileList, find_file_list
from clinaudit.notes.cohorts.files import File
from clinaudit.notes.cohorts.patients import FROM_PATH, NO_PATIENT, NONE, NoPatientColumn
from clinaudit.notes.cohorts.records import Note, Skipped
from clinaudit.notes.cohorts.table_notes import TableNotes, wanted_column
from clinaudit.notes.cohorts.xml_files import Xml
from clinaudit.notes.text import MOST_NOTE_BYTES, decode_note

_PLAIN_TEXT = (".txt", ".text", ".md", "")
_DOCUMENTS = (*_PLAIN_TEXT, ".rtf", ".docx", ".html", ".htm")

_NO_COLUMN = "The file has no column of notes."
_OTHER_KIND = "The file is neither text nor a table."
NOT_NOTES = (_NO_COLUMN, _OTHER_KIND)

Rows = Iterator[Note | Skipped]


@dataclass
class Pass:
    """What one pass over a cohort carries from file to file."""

    without_text: list[NoTextColumn] = field(default_factory=list)
    fhir_notes: dict[int, str] = field(default_factory=dict)


class Reader:
    def __init__(self, files: Sequence[File], text: str | None, patient: str | None, keep_superseded: bool):
        self._text, self._patient, self._wanted = text, patient, wanted_column(text)
        self._mimic, self._fhir, self._xml = mimic.Mimic(files), Fhir(files, keep_superseded), Xml(files)
        self._brat = challenges.brat_files(files)
        self.files = _without_side_files(mimic.note_files(files), has_brat=bool(self._brat))
        self.sources: dict[str, list[str]] = {}  # by role: text, patient and id
        self._tables: dict[File, TableNotes] = {}
        self._has_table_file = any(file.kind in tables.TABLES for file in self.files)
        self._tables_are_checked = False
        self._paths_are_checked = bool(patient or self._brat)

    @property
    def columns(self) -> list[str]:
        listed = next(iter(self._file_list.rows.values())) if self._file_list else {}
        return list(
            dict.fromkeys([*listed, *(name for table in list(self._tables.values()) for name in table.columns)])
        )

    def rows(self, file: File, number: int, this_pass: Pass) -> Rows:
        """Files are often named for patients, so a name that is more than a serial number is saved as "file 3"."""
        numbered = f"file {number}"
        place = numbered if self._patient in FROM_PATH or self._names_its_patient(file) else file.name
        hides_name = not is_serial(file.name)
        for row in self._rows_or_reason(file, place, this_pass):
            if hides_name and (saved := row.saved_as or row.id).startswith(file.name):
                row = replace(row, saved_as=numbered + saved.removeprefix(file.name))
            yield row

    def _rows_or_reason(self, file: File, place: str, this_pass: Pass) -> Rows:
        """One bad document does not stop a folder. A bad table does, since it may be most of the cohort."""
        try:
            yield from self._rows(file, place, this_pass)
        except NoTextColumn as error:
            if not error.is_absent:
                raise
            this_pass.without_text.append(error)
            yield Skipped(place, _NO_COLUMN)
        except AuditError as error:
            is_document = file.kind in (*_DOCUMENTS, ".xml", ".json") and not isinstance(error, delimited.BrokenRow)
            if len(self.files) == 1 or isinstance(error, UnclearColumn) or not is_document:
                raise
            yield Skipped(place, str(error).replace(file.name, "The file"))

    def _names_its_patient(self, file: File) -> bool:
        if not (listing := self._file_list) or not listing.patient:
            return False
        patient = patients.patient_in(listing.rows.get(file.name, {}), listing.patient)
        return len(patient) > 3 and patient in file.name

    def _rows(self, file: File, place: str, this_pass: Pass) -> Rows:
        if self._file_list and file is self._file_list.file:
            return iter([])
        if file.kind in tables.JSON and file not in self._tables:
            return self._json(file, place, this_pass)
        if file.kind in tables.TABLES or file in self._tables:
            return self._table(file, place)
        if file.kind in _DOCUMENTS:
            return self._document(file, place)
        if file.kind == ".xml":
            return self._columnless(file, self._xml.notes(file, place), "each document's", "each document's")
        if len(self.files) > 1:
            return iter([Skipped(place, _OTHER_KIND)])
        kinds = ", ".join(filter(None, [*tables.TABLES, *_DOCUMENTS]))
        raise AuditError(f"{file.name} is not a kind of file that is read. Use {kinds}, .xml or .zip.")

    def _row_prefix(self, place: str) -> str:
        return f"{place}:" if len(self.files) > 1 else ""

    def _table(self, file: File, place: str) -> Rows:
        if file not in self._tables:
            self._tables[file] = TableNotes(file, self._text, self._patient)
        table = self._tables[file]
        if not (table.has_patients or self._patient or self._tables_are_checked):
            # One table of the same name in each folder, each taken to hold several notes.
            patients.ask_about_paths(2 * [other for other in self.files if other.stem == file.stem])
            self._tables_are_checked = True
        by_path = None if table.has_patients else FROM_PATH.get(self._patient or "")
        if table.columns:
            self._record(table.columns_used | {"patient": by_path} if by_path else table.columns_used)
        for row in table.notes(self._row_prefix(place)):
            if isinstance(row, Note) and by_path:
                row = replace(row, patient=self._patient_of(file))
            yield self._mimic.joined(row) if isinstance(row, Note) and "hadm_id" in row.fields else row

    def _json(self, file: File, place: str, this_pass: Pass) -> Rows:
        first = next((record for record in formats.records(file, self._wanted) if isinstance(record, dict)), {})
        if challenges.is_pubmedqa(first):
            return self._columnless(file, challenges.pubmedqa_notes(first), "each abstract", "PubMed id")
        if "resourceType" in first:
            return self._columnless(file, self._resources(file, place, this_pass), "subject", "resource id")
        return self._table(file, place)

    def _resources(self, file: File, place: str, this_pass: Pass) -> Rows:
        for number, record in enumerate(formats.records(file, self._wanted), 1):
            row_place = f"{self._row_prefix(place)}{number}"
            if isinstance(record, dict):
                for row in self._fhir.notes(row_place, record, this_pass.fhir_notes):
                    # A skipped resource's patient is not known, so its id cannot be checked.
                    is_safe = isinstance(row, Note) and is_safe_id(row.id, row.patient.rpartition("/")[2])
                    yield row if is_safe else replace(row, saved_as=row_place)
            else:
                yield Skipped(row_place, record.reason)

    def _document(self, file: File, place: str) -> Rows:
        data = file.start(MOST_NOTE_BYTES + 1)
        if file.kind in _PLAIN_TEXT and delimited.looks_like_table(data, self._wanted):
            return self._table(file, place)
        listing = self._file_list
        patient_column = listing.patient if listing else None
        if not (self._paths_are_checked or patient_column):
            patients.ask_about_paths(self._documents)
            self._paths_are_checked = True
        fields = dict(listing.rows.get(file.name, {})) if listing else {}
        if annotations := self._brat.get(file.name.lower()):
            fields |= challenges.brat_labels(annotations)
        patient = patients.patient_in(fields, patient_column)
        note = Note(place, decode_note(data, file.name), patient, fields)
        id_source = "file name" if place == file.name and is_serial(place) else "file number"
        return self._columnless(file, iter([note]), patient_column or NO_PATIENT, id_source)

    @cached_property
    def _documents(self) -> list[File]:
        return [file for file in self.files if file.kind in _DOCUMENTS]

    @cached_property
    def _file_list(self) -> FileList | None:
        return find_file_list(self.files, self._documents, self._patient)

    def _columnless(self, file: File, rows: Rows, patient_source: str, id_source: str) -> Rows:
        """The rows of a format that has no columns to choose from."""
        chosen_source = NO_PATIENT if self._patient == NONE else FROM_PATH.get(self._patient or "")
        if not chosen_source and self._patient not in (None, patient_source):
            cause = f"{file.name} is not a table, so it has no column {self._patient} to tell patients apart by."
            raise NoPatientColumn(cause, "Give --patient folder, prefix or none, or leave it out.", [])
        if self._text and not (self._tables or self._has_table_file):
            cause = f"{file.name} is not a table, so it has no column {self._text}."
            raise NoTextColumn(cause, [], remedy="Leave out --text.")
        for row in rows:
            if isinstance(row, Note):
                if chosen_source:
                    row = replace(row, patient="" if self._patient == NONE else self._patient_of(file))
                source = chosen_source or (patient_source if row.patient else NO_PATIENT)
                self._record({"text": "each document", "patient": source, "id": id_source})
            yield row

    @cached_property
    def _patient_of(self) -> Callable[[File], str]:
        readable = [file for file in self.files if file.kind in (*tables.TABLES, *_DOCUMENTS, ".xml")]
        patient_of = patients.grouping(readable, str(self._patient))
        if not any(map(patient_of, readable)):
            raise NoPatientColumn("The notes are all in one folder.", "Leave out --patient folder.", [])
        return patient_of

    def _record(self, sources: dict[str, str]) -> None:
        for role, source in sources.items():
            if source not in self.sources.setdefault(role, []):
                self.sources[role].append(source)


def _without_side_files(files: list[File], has_brat: bool) -> list[File]:
    """Leaves out brat's annotations, and the log and manifest of a FHIR bulk export."""
    if has_brat:
        return [file for file in files if file.kind not in (".ann", ".conf")]
    if any(file.kind in tables.JSON and re.search("documentreference|diagnosticreport", file.stem) for file in files):
        return [file for file in files if file.stem not in ("log", "manifest")]
    return files
