"""What all table formats share: one spelling of column names, cells as text, and lines from a stream."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any
from weakref import WeakKeyDictionary

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts.files import File
from clinaudit.notes.text import MOST_NOTE_BYTES, decode, encoding_of, non_ascii_lines, not_text

DELIMITED = (".csv", ".tsv", ".tab", ".psv")
JSON = (".json", ".jsonl", ".ndjson")
SHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLES = (*DELIMITED, *JSON, *SHEETS, ".parquet")

_BLOCK_BYTES = 2**20
_MISSING = frozenset(["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>", "-", ".", "?", "\\n", "unknown"])

# Finding the encoding takes a pass over the file, and a cohort is read many times.
_encodings: WeakKeyDictionary[File, str] = WeakKeyDictionary()


@dataclass(frozen=True)
class Unreadable:
    reason: str


Record = dict[str, Any] | Unreadable
# Says whether a column name is the one that the caller is looking for, which is usually the notes'.
Wanted = Callable[[str], bool]


@lru_cache(maxsize=4096)
def column_name(spelt: str) -> str:
    """A name in the one spelling: "Patient ID", "patient-id" and "PatientId" are all patient_id."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", spelt)).strip("_").lower()


def cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        try:
            return decode(value, "The cell")
        except AuditError:  # an image or a hash
            return ""
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def is_missing(value: str) -> bool:
    """Whether a cell is blank, or is how R, pandas, SQL or a spreadsheet writes a blank."""
    return value.strip().lower() in _MISSING


def blocks(file: File) -> Iterator[bytes]:
    """The file's bytes, about a megabyte at a time, cut at line ends."""
    with file.open() as stream:
        while block := stream.read(_BLOCK_BYTES):
            yield block + stream.readline(_BLOCK_BYTES)


def open_text(file: File) -> IO[str]:
    if file not in _encodings:
        evidence = b""
        for block in blocks(file):
            evidence += non_ascii_lines(block)
            if len(evidence) > _BLOCK_BYTES:
                break
        _encodings[file] = encoding_of(evidence)
    return io.TextIOWrapper(file.open(), _encodings[file], newline="")


def lines(stream: IO[str], file: File, limit: int | None = None) -> Iterator[str]:
    limit = limit or 4 * MOST_NOTE_BYTES
    if "\0" in (line := stream.readline(limit)):
        raise not_text(file.name)
    line = line.removeprefix("\ufeff")  # a second byte-order mark, from a file that was converted twice
    while line:
        if len(line) >= limit - 1:
            raise AuditError(f"{file.name} has a line of over {limit // 2**20} MB. Save it with one note to a row.")
        yield line
        line = stream.readline(limit)
