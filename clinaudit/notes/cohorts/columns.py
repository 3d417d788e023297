"""Which of a table's columns hold the note and its id, and what is asked where that is not clear."""

import re
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import names, qpain
from clinaudit.notes.cohorts.tables import is_missing

Rows = Sequence[Mapping[str, str]]

# A column whose cells average fewer characters than this may hold remarks, and not the notes.
_SHORT = 80
_RECORD_NUMBER = re.compile(r"mrn|empi|ssn|\d{3}-\d\d-\d{4}", re.IGNORECASE)
_SERIAL_DIGITS = 4
_PLAIN_WORD = re.compile(
    r"(note|case|row|doc|document|file|report|record|sample|example|vignette|text|patient|visit|day|part|id)s?"
    r"|train|dev|test|txt|md|rtf|docx|html?|xml|[ct]sv|xlsx?|(nd)?jsonl?|parquet|gz"
)


class UnclearColumn(AuditError):
    """The user has to choose a column. `cause` says why, and `columns` are the choices."""

    role = ""

    def __init__(self, cause: str, remedy: str, columns: Collection[str]):
        self.cause, self.columns = cause, list(columns)
        listed = f" The columns are: {', '.join(self.columns[:40])}." if self.columns else ""
        super().__init__(f"{cause} {remedy}{listed}")


class NoTextColumn(UnclearColumn):
    role = "text"

    def __init__(self, cause: str, columns: Collection[str], is_absent: bool = False, remedy: str = ""):
        self.is_absent = is_absent  # as opposed to there being several
        super().__init__(cause, remedy or "Name the column with --text.", columns)


def columns_of(rows: Rows) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def text_column(file_name: str, rows: Rows, asked: str | None, is_exam: bool) -> str | None:
    """None where the table has no such column."""
    columns = columns_of(rows)
    if asked:
        return asked if asked in columns else None
    ranks = {name: rank for name in columns if (rank := names.text_rank(name)) is not None}
    if not ranks:
        # In MedQA the vignette is the exam question.
        return "question" if is_exam and "question" in columns else None
    chosen, *rivals = sorted(name for name, rank in ranks.items() if rank == min(ranks.values()))
    if not rivals and not qpain.COLUMNS.issubset(columns):
        rivals = _far_longer(rows, chosen)
    if rivals:
        raise NoTextColumn(f"In {file_name}, {' and '.join([chosen, *rivals])} could each be the note.", columns)
    return chosen


def _far_longer(rows: Rows, chosen: str) -> list[str]:
    """Columns of prose that dwarf a short column which has a note's name."""
    length = _mean_length(rows, chosen)
    if length >= _SHORT:
        return []
    return [
        name
        for name in columns_of(rows)
        if name not in ("question", "answer", "explanation", "rationale", "prompt")
        and _mean_length(rows, name) > max(2 * length, 24)
        and any(row.get(name, "").count(" ") >= 4 for row in rows)
    ]


def _mean_length(rows: Rows, column: str) -> float:
    return fmean([len(row[column]) for row in rows if not is_missing(row.get(column, ""))] or [0])


def id_column(rows: Rows, patient: str | None) -> str | None:
    """Note ids are saved with the results, so a column that may identify patients is not used for them."""
    columns = columns_of(rows)
    for name in (name for name in names.NOTE_IDS if name in columns and name != patient):
        if not any(_RECORD_NUMBER.search(row.get(name, "")) for row in rows):
            return name
    return None


def may_name_patients(rows: Rows, column: str, patient: str | None) -> bool:
    """A bare `id` often holds record numbers. It cannot where it only counts the rows, or where a patient has two."""
    if column != "id":
        return False
    ids = {(row.get(patient or "", "").strip(), row[column].strip()) for row in rows}
    owners = [owner for owner, _ in ids if not is_missing(owner)]
    return len(set(owners)) == len(owners) and not all(is_serial(note_id) for _, note_id in ids)


def is_serial(name: str) -> bool:
    """True for `17`, `n3` and `notes/case_012.txt`, which hold neither a person's name nor a record number."""
    words = re.findall(r"[^\W\d_]{2,}", name.lower())
    return sum(map(str.isdigit, name)) <= _SERIAL_DIGITS and all(map(_PLAIN_WORD.fullmatch, words))


def is_safe_id(note_id: str, patient: str) -> bool:
    """False for one that holds the patient's identifier, or words that strayed from a note."""
    holds_patient = (
        len(patient) > 3 and patient in note_id and re.search(rf"(?<!\d){re.escape(patient)}(?!\d)", note_id)
    )
    is_code = " " not in note_id or (note_id.count(" ") == 1 and note_id[-1].isdigit())
    return bool(note_id) and is_code and not holds_patient
