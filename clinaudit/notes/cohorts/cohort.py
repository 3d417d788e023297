"""A cohort: files read as a stream of notes, as often as needed, with every row accounted for."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import challenges, mimic, qpain, tables
from clinaudit.notes.cohorts.fhir import Fhir
from clinaudit.notes.cohorts.files import File, on_disk
from clinaudit.notes.cohorts.records import Note, Skipped
from clinaudit.notes.text import MOST_NOTE_BYTES, decode_note
from clinaudit.paths import ASSETS

SYNTHETIC = "synthetic"
MOST_ROWS = 5_000_000

# Of each list of names, the first rank that a file has is used. Two names of one rank are ambiguous.
_TEXT = (
    {"brief_hospital_course"},
    {"text", "note_text", "notetext", "clinical_note", "transcription"},
    {"note", "notes", "vignette", "narrative", "report", "body", "content", "document", "target"},
)
_PATIENT = ("patient_id", "subject_id", "patientid", "person_id", "pat_id", "mrn", "patient", "subject", "pid")
_ID = ("note_id", "noteid", "id", "row_id", "document_id", "doc_id", "encounter_id")
# JSON leaves out a key that has no value, so the first records may lack the text.
_TEXT_KEY_WITHIN = 100
_TEXT_FILES = (".txt", ".text", ".md", "")


def _showable(columns: Collection[str]) -> list[str]:
    """Long names are the cells of a file with no header, and may be a note."""
    return [name for name in columns if len(name) <= 30 and name.count("_") < 4]


class NoTextColumn(AuditError):
    def __init__(self, message: str, columns: Collection[str]):
        self.cause, self.columns = message, _showable(columns)
        super().__init__(f"{message} Name the column with --text. The columns are: {', '.join(self.columns[:30])}.")


class Cohort:
    def __init__(self, files: Sequence[File], text: str | None = None, patient: str | None = None):
        self._text = tables.column_name(text) if text else None
        self._patient = tables.column_name(patient) if patient else None
        self.columns: list[str] = []  # of the last table that was read
        self._mimic, self._fhir = mimic.Mimic(files), Fhir(files)
        mimic_notes = [file for file in files if file.stem in mimic.NOTE_TABLES and file.kind in tables.TABLES]
        joins = len(files) > 1 and any(file.stem == "admissions" for file in files)
        self._files = (joins and mimic_notes) or [f for f in files if not (joins and f.stem in mimic.SIDE_TABLES)]
        self._xml, self._brat = challenges.Xml(files), challenges.brat_files(files)
        if self._brat:
            self._files = [file for file in self._files if file.kind not in (".ann", ".conf")]
        if not self._files:
            raise AuditError("There are no files to read there.")

    @property
    def named_columns(self) -> list[str]:
        """As a command's options."""
        return [f"--{option}={name}" for option, name in (("text", self._text), ("patient", self._patient)) if name]

    def __iter__(self) -> Iterator[Note | Skipped]:
        count, any_note = 0, False
        no_text: NoTextColumn | None = None
        for file in self._files:
            try:
                for row in self._rows(file):
                    count += 1
                    if count > MOST_ROWS:
                        raise AuditError(f"The cohort has over {MOST_ROWS:,} rows. Split it.")
                    row = _checked(row) if isinstance(row, Note) else row
                    any_note = any_note or isinstance(row, Note)
                    yield row
            except NoTextColumn as error:
                no_text = error
                yield Skipped(file.name, "The file has no column of notes.")
        if no_text and not any_note:
            raise no_text
        if not count:
            raise AuditError("The cohort has no rows.")

    def _rows(self, file: File) -> Iterator[Note | Skipped]:
        if file.kind in tables.TABLES:
            yield from self._table(file)
        elif file.kind in _TEXT_FILES:
            yield _text_file(file, self._brat.get(file.name.lower()))
        elif file.kind == ".xml":
            yield from self._xml.notes(file)
        elif len(self._files) > 1:
            yield Skipped(file.name, "The file is neither text nor a table.")
        else:
            raise AuditError(
                f"{file.name} is not a kind of file that is read. Use {', '.join(tables.TABLES)}, .txt, .xml or .zip."
            )

    def _has_text(self, names: Sequence[str]) -> bool:
        return self._text in names if self._text else any(rank.intersection(names) for rank in _TEXT)

    def _table(self, file: File) -> Iterator[Note | Skipped]:
        column = None
        fields: dict[str, str] = {}
        for number, record in enumerate(tables.records(file, self._has_text), 1):
            place = f"{file.name}:{number}" if len(self._files) > 1 else str(number)
            if isinstance(record, tables.Unreadable):
                yield Skipped(place, record.reason)
            elif challenges.is_pubmedqa(record):
                yield from challenges.pubmedqa_notes(record)
            elif "resourceType" in record:
                yield from self._fhir.notes(place, record)
            else:
                fields = _fields(record)
                column = column or self._text_column(file, fields, is_exam="options" in record)
                if column is None and (file.kind not in tables.JSON or number > _TEXT_KEY_WITHIN):
                    break
                if column == "vignette" and fields.keys() >= qpain.COLUMNS:
                    yield from qpain.notes(f"{file.stem}:{number}", fields)
                else:
                    yield self._note(place, column or "", fields)
        if fields and column is None:
            raise NoTextColumn(f"{file.name} has no column named {self._text or 'text or note'}.", fields)

    def _text_column(self, file: File, fields: dict[str, str], is_exam: bool) -> str | None:
        self.columns = _showable(fields)
        if self._patient and self._patient not in fields:
            raise AuditError(f"{file.name} has no column {self._patient} to tell patients apart by.")
        # In MedQA the vignette is the exam question.
        for rank in [{self._text}] if self._text else [*_TEXT, *[{"question"}] * is_exam]:
            if len(found := sorted(rank & fields.keys())) > 1:
                raise NoTextColumn(f"In {file.name}, {' and '.join(found)} could each be the note.", fields)
            if found:
                return found[0]
        return None

    def _note(self, place: str, column: str, fields: dict[str, str]) -> Note | Skipped:
        def first(names: Sequence[str]) -> str:
            return next((fields[name].strip() for name in names if name in fields), "")

        text = fields.pop(column, "")
        note = Note(first(_ID) or place, text, first([self._patient] if self._patient else _PATIENT), fields)
        return self._mimic.joined(note) if "hadm_id" in fields else note


def open_cohort(
    *paths: str | Path, text: str | None = None, patient: str | None = None, data_folder: Path | None = None
) -> Cohort:
    """Files, folders or zips, read as one; or `synthetic`, the bundled cohort."""
    return Cohort([file for path in paths for file in _files_at(Path(path).expanduser(), data_folder)], text, patient)


def _files_at(path: Path, data_folder: Path | None) -> list[File]:
    if str(path) == SYNTHETIC and not path.exists():
        path = ASSETS / "samples/cohort.tsv"
    files = on_disk(path, data_folder)
    if path.is_file() and len(files) == 1 and files[0].stem in mimic.NOTE_TABLES:
        side = mimic.beside(path.resolve(), data_folder)
        files += side if any(file.stem == "admissions" for file in side) else []
    return files


def _fields(record: dict[str, Any]) -> dict[str, str]:
    return {
        tables.column_name(name): value if isinstance(value, str) else tables.cell(value)
        for name, value in record.items()
        if not isinstance(value, list | dict)
    }


def _text_file(file: File, annotations: File | None) -> Note | Skipped:
    try:
        with file.open() as stream:
            text = decode_note(stream.read(MOST_NOTE_BYTES + 1), "The file")
        return Note(file.name, text, fields=challenges.brat_labels(annotations) if annotations else {})
    except AuditError as error:
        return Skipped(file.name, str(error))


def _checked(note: Note) -> Note | Skipped:
    if len(note.text) < 8 and note.text.strip().lower() in ("", "na", "n/a", "nan", "null", "none", "#n/a", "-"):
        return Skipped(note.id, "The row has no text.")
    if len(note.text) > MOST_NOTE_BYTES:
        return Skipped(note.id, f"The note is over {MOST_NOTE_BYTES // 2**20} MB.")
    return note
