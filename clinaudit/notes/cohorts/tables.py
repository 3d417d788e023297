"""Any table as a stream of records, with column names in one spelling."""

import csv
import io
import itertools
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any
from zipfile import BadZipFile

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts.files import File, checked_zip
from clinaudit.notes.text import MOST_NOTE_BYTES, encoding_of

DELIMITED, JSON, SHEETS = (".csv", ".tsv", ".tab"), (".json", ".jsonl", ".ndjson"), (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (*DELIMITED, *JSON, *SHEETS, ".parquet")

# These two cannot be streamed, so they are held in memory.
MOST_JSON_BYTES = 128 * 2**20
MOST_SHEET_BYTES = 512 * 2**20

_SAMPLE_BYTES = 2**20
_HEADER_WITHIN = 30
_NO_DELIMITER = "\x1f"

csv.field_size_limit(4 * MOST_NOTE_BYTES)


@dataclass(frozen=True)
class Unreadable:
    reason: str


Record = dict[str, Any] | Unreadable
# Says whether a row of column names is the one that the caller is looking for.
Wanted = Callable[[Sequence[str]], bool]


@lru_cache(maxsize=4096)
def column_name(spelt: str) -> str:
    """ "Patient ID", "patient-id" and "PatientId" are all patient_id."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", spelt)).strip("_").lower()


def cell(value: Any) -> str:
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def records(file: File, wanted: Wanted) -> Iterator[Record]:
    """Records of a sheet or delimited file are keyed by `column_name`; JSON's are as the file has them."""
    try:
        if file.kind in JSON:
            yield from _json(file)
        elif file.kind == ".parquet":
            with file.open() as stream:
                for batch in pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False).iter_batches(256):
                    yield from batch.to_pylist()
        else:
            yield from _under_header(grid(file, wanted), file)
    except UnicodeDecodeError:
        raise AuditError(f"{file.name} mixes text encodings. Save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error, BadZipFile, CalamineError, pa.ArrowException) as error:
        raise AuditError(f"{file.name} is damaged or cannot be opened ({type(error).__name__}).") from None


def grid(file: File, wanted: Wanted) -> Iterator[Sequence[Any]]:
    """The header and the rows below it. Titles above it and empty rows are left out."""
    rows = _sheet(file, wanted) if file.kind in SHEETS else _delimited(file, wanted)
    return (row for row in rows if _filled(row))


def _filled(row: Sequence[Any]) -> int:
    return sum(1 for value in row if value != "" and not (isinstance(value, str) and value.isspace()))


def _header(top: Iterable[Sequence[Any]], wanted: Wanted) -> tuple[bool, int, int]:
    """Whether the best header is wanted, its width, and minus its row number; the largest of these is the best."""

    def rank(number: int, row: Sequence[Any]) -> tuple[bool, int, int]:
        names = [column_name(cell(value)[:80]) for value in row]
        return wanted(names), _filled(row) if all(len(cell(value)) < 80 for value in row) else 0, -number

    return max(itertools.starmap(rank, enumerate(top)), default=(False, 0, 0))


def _text(file: File) -> IO[str]:
    with file.open() as stream:
        sample = stream.read(_SAMPLE_BYTES)
    # Cut at a line's end, so that no character is cut in two; UTF-16 needs an even length.
    if len(sample) == _SAMPLE_BYTES and (end := sample.rfind(b"\n")) > 0:
        sample = sample[: end - end % 2 if b"\0" in sample else end]
    return io.TextIOWrapper(file.open(), encoding_of(sample, file.name), newline="")


def _lines(stream: IO[str], file: File, limit: int) -> Iterator[str]:
    while line := stream.readline(limit):
        if len(line) == limit:
            raise AuditError(f"{file.name} has a line of over {limit // 2**20} MB. Save it with one note to a row.")
        yield line


def _delimited(file: File, wanted: Wanted) -> Iterator[Sequence[str]]:
    with _text(file) as stream:
        lines = _lines(stream, file, 4 * MOST_NOTE_BYTES)
        top = list(itertools.islice(lines, _HEADER_WITHIN))
        # Prose is full of commas and semicolons, so the header alone says which one parts the columns.
        ranks = {
            delimiter: _header((next(csv.reader([line], delimiter=delimiter), []) for line in top), wanted)
            for delimiter in (_NO_DELIMITER, ",", "\t", ";", "|")
        }
        delimiter = max(ranks, key=ranks.__getitem__)
        skipped = -ranks[delimiter][2]
        reader = csv.reader(
            itertools.chain(top[skipped:], lines), delimiter=delimiter, strict=True, skipinitialspace=True
        )
        try:
            yield from reader
        except csv.Error as error:
            raise AuditError(
                f"{file.name} breaks near line {skipped + reader.line_num}: {error}. "
                "Put each note in double quotes, and double the quotes inside it."
            ) from None


def _sheet(file: File, wanted: Wanted) -> Iterator[Sequence[Any]]:
    if file.kind != ".xls":
        checked_zip(file, MOST_SHEET_BYTES).close()
    with file.open() as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
    ranks = {
        name: _header(itertools.islice(sheet.iter_rows(), _HEADER_WITHIN), wanted)
        for name, sheet in sheets.items()
        if sheet.height
    }
    if len(fitting := [name for name, rank in ranks.items() if rank[0]]) > 1:
        raise AuditError(
            f"{file.name} has notes on several sheets ({', '.join(fitting)}). Save the one to audit alone."
        )
    if ranks:
        best = max(ranks, key=ranks.__getitem__)
        yield from itertools.islice(sheets[best].iter_rows(), -ranks[best][2], None)


def _under_header(rows: Iterator[Sequence[Any]], file: File) -> Iterator[Record]:
    header = next(rows, [])
    names = [column_name(cell(value)[:80]) for value in header]
    if repeated := [name for number, name in enumerate(names) if name and name in names[:number]]:
        raise AuditError(f"{file.name} has two columns named {repeated[0]}. Rename one.")
    width = max((number + 1 for number, name in enumerate(names) if name), default=0)
    for row in rows:
        if _filled(row[len(names) :]) or (file.kind in DELIMITED and _filled(row[width:])):
            yield Unreadable(
                "The row has more cells than the header, perhaps from a separator inside an unquoted note."
            )
        elif row == header:
            yield Unreadable("The row repeats the header.")
        else:
            yield {name: value for name, value in itertools.zip_longest(names, row[: len(names)]) if name}


def _json(file: File) -> Iterator[Record]:
    """JSON Lines whatever the suffix, or else one document."""
    with _text(file) as stream:
        lines = (line for line in _lines(stream, file, MOST_JSON_BYTES) if line.strip())
        first = next(lines, "[]")
        values: Iterable[Any]
        if isinstance(_parsed(first), dict) or (file.kind != ".json" and not first.lstrip().startswith("[")):
            values = map(_parsed, itertools.chain([first], lines))
        else:
            document = first + stream.read(MOST_JSON_BYTES)
            if len(document) > MOST_JSON_BYTES:
                raise AuditError(
                    f"{file.name} is one JSON value of over {MOST_JSON_BYTES // 2**20} MB. Save it as JSON Lines."
                )
            values = [_parsed(document)]
            if isinstance(values[0], Unreadable):
                raise AuditError(f"{file.name} is not valid JSON, or is nested too deeply.")
        for value in values:
            for item in value if isinstance(value, list) else [value]:
                yield item if isinstance(item, dict | Unreadable) else Unreadable("The entry is not a JSON object.")


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return Unreadable("The line is not valid JSON.")
