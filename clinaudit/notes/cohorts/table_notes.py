"""The notes of one table file. Its columns are chosen once, from its first rows."""

import itertools
from collections.abc import Iterator
from typing import Any

from clinaudit.notes.cohorts import columns, formats, names, patients, qpain
from clinaudit.notes.cohorts.columns import NoTextColumn
from clinaudit.notes.cohorts.exports import Fields, NoteLines, NumberedRows, Redcap
from clinaudit.notes.cohorts.files import File
from clinaudit.notes.cohorts.records import Note, Skipped
from clinaudit.notes.cohorts.tables import JSON, Record, Unreadable, Wanted, cell, column_name

_SAMPLE_ROWS = 5000
# Of a sampled cell: enough to tell notes apart and to compare their lengths.
_SAMPLE_CHARACTERS = 400


def wanted_column(text: str | None) -> Wanted:
    return names.is_text if text is None else text.__eq__


class TableNotes:
    def __init__(self, file: File, text: str | None, patient: str | None):
        self._file, self._wanted = file, wanted_column(text)
        absent = f"{file.name} has no column named {text or 'text or note'}"
        try:
            sample, is_exam = self._sample()
        except formats.NoHeader:
            remedy = "Add a header if there is none, and name the notes' column with --text."
            raise NoTextColumn(f"{absent}, and no clear header.", [], is_absent=True, remedy=remedy) from None
        self.columns = columns.columns_of(sample)
        self._text = columns.text_column(file.name, sample, text, is_exam) or ""
        if sample and not self._text:
            # The keys of a lone JSON object may be patients' names.
            is_lone_object = len(sample) == 1 and file.kind in JSON
            raise NoTextColumn(f"{absent}.", [] if is_lone_object else self.columns, is_absent=True)
        self._is_qpain = self._text == "vignette" and qpain.COLUMNS.issubset(self.columns)
        self._lines = NoteLines(self._rows, sample, self._text)
        self._redcap = Redcap(self._rows, sample, self._text)
        if self._lines.column:
            sample = list({self._lines.key(row) or number: row for number, row in enumerate(sample)}.values())
        if patient is None and not any(names.patient_rank(name) is not None for name in self.columns):
            patient = patients.NONE if self._is_qpain else self._redcap.record_column
        self._patient = patients.patient_column(file.name, sample, self._text, patient) if sample else None
        self._id = columns.id_column(sample, self._patient)
        # MIMIC's ids are its published pseudonyms, and each note's id begins with its patient's.
        self._is_mimic = "hadm_id" in self.columns and self._patient == "subject_id"
        with_ids = [row for row in sample if row.get(self._id or "") and row.get(self._text)]
        if not all(self._safe_id(row, patients.patient_in(row, self._patient)) for row in with_ids):
            self._id = None
        self._saves_ids = bool(self._id) and not columns.may_name_patients(with_ids, self._id or "", self._patient)

    @property
    def has_patients(self) -> bool:
        return bool(self._patient) or self._is_qpain

    @property
    def columns_used(self) -> dict[str, str]:
        if self._is_qpain:
            return {"text": "vignette", "patient": "each Q-Pain template", "id": "row number"}
        return {
            "text": f"{self._text}, joined by {self._lines.column}" if self._lines.column else self._text,
            "patient": self._patient or patients.NO_PATIENT,
            "id": self._id if self._id and self._saves_ids else "row number",
        }

    def notes(self, place_prefix: str) -> Iterator[Note | Skipped]:
        rows = self._rows()
        if self._lines.column:
            rows = self._lines.joined(rows)
        if self._redcap.record_column:
            rows = self._redcap.completed(rows)
        for number, row in rows:
            if isinstance(row, Unreadable):
                yield Skipped(f"{place_prefix}{number}", row.reason)
            elif self._is_qpain:
                yield from qpain.notes(f"{self._file.stem}:{number}", row)
            else:
                patient = patients.patient_in(row, self._patient)
                place = f"{place_prefix}{number}"
                note_id = self._safe_id(row, patient) or place
                text = row.pop(self._text, "")
                # A row with no text may have lost a cell, and then another column's value stands under the id's name.
                saved_as = "" if self._saves_ids and text else place
                yield Note(id=note_id, text=text, patient=patient, fields=row, saved_as=saved_as)

    def _safe_id(self, row: Fields, patient: str) -> str:
        """Empty where the row has none that may be saved."""
        note_id = row.get(self._id or "", "").strip()
        return note_id if columns.is_safe_id(note_id, "" if self._is_mimic else patient) else ""

    def _rows(self) -> NumberedRows:
        return enumerate(map(_fields, formats.records(self._file, self._wanted)), 1)

    def _sample(self) -> tuple[list[Fields], bool]:
        """The first rows with their long cells shortened, and whether they are exam questions."""
        sample, is_exam = [], False
        for record in itertools.islice(formats.records(self._file, self._wanted), _SAMPLE_ROWS):
            if isinstance(row := _fields(record), dict) and isinstance(record, dict):
                is_exam = is_exam or "options" in record
                sample.append({name: _shortened(value) for name, value in row.items()})
        return sample, is_exam


def _shortened(value: str) -> str:
    return value if len(value) <= _SAMPLE_CHARACTERS else f"{value[:_SAMPLE_CHARACTERS]} {hash(value)}"


def _fields(record: Record) -> Fields | Unreadable:
    if isinstance(record, Unreadable):
        return record
    fields = {}
    for name, value in record.items():
        if isinstance(value, str):
            fields[column_name(name)] = value
        elif isinstance(value, dict):
            fields = _about_the_patient(column_name(name), value) | fields
        elif not isinstance(value, list):
            fields[column_name(name)] = cell(value)
    return fields


def _about_the_patient(name: str, nested: dict[str, Any]) -> Fields:
    """The plain values of a nested object such as `"patient": {"id": 7}`. Other nested values are ignored."""
    if name not in names.NESTED:
        return {}
    is_person = name in ("patient", "subject")
    return {
        f"{name}_id" if key == "id" and is_person else column_name(key): cell(value)
        for key, value in nested.items()
        if not isinstance(value, list | dict)
    }
