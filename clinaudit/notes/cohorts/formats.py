"""Any table file as a stream of records."""

import io
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import delimited, json_files, names, tables
from clinaudit.notes.cohorts.files import DAMAGE, File, checked_zip, damaged
from clinaudit.notes.cohorts.headers import WITHIN_ROWS, Header, filled, find_header
from clinaudit.notes.cohorts.tables import Record, Unreadable, Wanted
from clinaudit.notes.text import not_text

# A workbook cannot be streamed, so it is held in memory.
MOST_SHEET_BYTES = 512 * 2**20

_ZIP_START, _XLS_START = b"PK\3\4", b"\xd0\xcf\x11\xe0"

Grid = tuple[Header, Iterator[Sequence[Any]]]


class NoHeader(Exception):
    """No row is clearly the header. The first may be a patient's, so its cells are not used as names."""


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Turns the libraries' errors, which may quote the file, into ours."""
    try:
        yield
    except UnicodeDecodeError:
        raise not_text(file.name) from None
    except (*DAMAGE, CalamineError, pa.ArrowException) as error:
        raise damaged(file, error) from None


def records(file: File, wanted: Wanted) -> Iterator[Record]:
    """Records of a sheet or delimited file are keyed by `column_name`; the others' keys are as the file has them."""
    with reading(file):
        if file.kind in tables.JSON:
            yield from json_files.records(file, wanted)
        elif file.kind == ".parquet":
            with file.open() as stream:
                for batch in pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False).iter_batches(256):
                    yield from batch.to_pylist()
        else:
            yield from _under_header(file, wanted)


def has_more_rows_than(file: File, most: int) -> bool:
    """For the formats that can say so far sooner than their rows can be read."""
    with reading(file):
        if file.kind == ".parquet":
            with file.open() as stream:
                return bool(pq.ParquetFile(stream).metadata.num_rows > most)
        if file.kind in (".jsonl", ".ndjson"):
            return sum(block.count(b"\n") for block in tables.blocks(file)) > most
        return file.kind in tables.DELIMITED and delimited.has_more_rows_than(file, most)


def grid(file: File, wanted: Wanted) -> Grid:
    """The header and the rows below it. Titles above it and empty rows are left out."""
    start = file.start(2000)
    if start.startswith((_ZIP_START, _XLS_START)) or file.kind in set(tables.SHEETS) - {".xls"}:
        return _best_sheet(file, _workbook(file, is_zipped=not start.startswith(_XLS_START)), wanted)
    # Many programs export a web page or tab-separated text, and name it .xls so that Excel opens it.
    if file.kind == ".xls" and start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        return _best_sheet(file, _html_tables(file), wanted)
    return delimited.read(file, wanted)


def _workbook(file: File, is_zipped: bool) -> dict[str, list[Any]]:
    if is_zipped:
        checked_zip(file, MOST_SHEET_BYTES).close()
    with file.open() as stream:
        book = CalamineWorkbook.from_filelike(stream)
    return {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}


def _html_tables(file: File) -> dict[str, list[Any]]:
    import lxml.html  # seldom needed

    with tables.open_text(file) as stream:
        content = stream.read(MOST_SHEET_BYTES).encode()
    page = lxml.html.parse(io.BytesIO(content), lxml.html.HTMLParser(encoding="utf-8"))
    for line_break in page.iter("br"):
        line_break.text = "\n"
    return {
        f"table {number}": [
            [cell.text_content().strip() for cell in row.iter("td", "th", "cell")] for row in table.iter("tr", "row")
        ]
        for number, table in enumerate(page.iter("table"), 1)
    }


def _best_sheet(file: File, sheets: dict[str, list[Any]], wanted: Wanted) -> Grid:
    headers = {name: find_header(rows[:WITHIN_ROWS], wanted) for name, rows in sheets.items() if rows}
    fitting = [name for name, header in headers.items() if header.is_wanted]
    if len(fitting) > 1:
        fitting = [name for name in fitting if not _is_codebook(sheets[name], headers[name])]
    if len(fitting) > 1:
        raise AuditError(
            f"{file.name} has notes on several sheets ({', '.join(fitting[:5])}). Save the one to audit alone."
        )
    if not headers:
        return Header(), iter([])
    best = max(fitting or headers, key=lambda name: headers[name].score)
    return headers[best], filter(filled, sheets[best][headers[best].row + 1 :])


def _is_codebook(rows: list[Any], header: Header) -> bool:
    """Whether a sheet describes another sheet's columns, one a row, and so holds no notes."""
    below = rows[header.row + 1 :]
    lists_columns = any(
        names.is_text(tables.column_name(tables.cell(value)[:80])) for row in below for value in row[:2]
    )
    return not below or (len(below) < 1000 and lists_columns) or header.names[0] in ("variable", "field", "column")


def _has_note_too_early(row: Sequence[Any], columns: list[str], wanted: Wanted) -> bool:
    """A row that only drops its last, empty cells is whole. One that lost an earlier cell has moved the others left."""
    words = [len(tables.cell(value).split()) for value in row]
    longest = words.index(max(words))
    return words[longest] > 4 and not wanted(columns[longest]) and any(map(wanted, columns[longest + 1 : len(row)]))


def _under_header(file: File, wanted: Wanted) -> Iterator[Record]:
    header, rows = grid(file, wanted)
    if header.cells and not header.is_certain:
        raise NoHeader
    columns, repeats = _numbered(header.names)
    width = max((number + 1 for number, name in enumerate(columns) if name), default=0)
    header_cells, is_empty = list(header.cells), True
    for row in rows:
        is_empty = False
        if len(row) > width and filled(row[width:]):
            yield Unreadable("The row has more cells than the header, perhaps from a separator in an unquoted note.")
        elif len(row) < width and _has_note_too_early(row, columns, wanted):
            yield Unreadable("The row has fewer cells than the header, and its note is in another column.")
        elif row == header_cells:
            yield Unreadable("The row repeats the header.")
        else:
            record = dict(itertools.zip_longest(columns[:width], row[:width]))
            record.pop("", None)
            for name, copies in repeats.items():
                values = {tables.cell(record[copy]) for copy in copies}
                if len(values) == 1:
                    record[name] = values.pop()
                elif wanted(name) or names.patient_rank(name) is not None:
                    raise AuditError(f"{file.name} has two columns named {name}. Rename one.")
            yield record
    if is_empty and header.is_wanted:
        yield Unreadable("The file has a header and no rows.")


def _numbered(columns: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Columns that share a name become name_1, name_2 and so on. Also gives those names, by the shared one."""
    counts = Counter(filter(None, columns))
    repeats: dict[str, list[str]] = {name: [] for name, count in counts.items() if count > 1}
    numbered = []
    for name in columns:
        if name in repeats:
            repeats[name].append(f"{name}_{len(repeats[name]) + 1}")
        numbered.append(repeats[name][-1] if name in repeats else name)
    return numbered, repeats
