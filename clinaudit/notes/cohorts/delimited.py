"""CSV and its kin: finding the separator, and noticing rows that a note's own commas, quotes or line breaks broke."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import names, tables
from clinaudit.notes.cohorts.files import File
from clinaudit.notes.cohorts.headers import WITHIN_ROWS, Header, filled, find_header
from clinaudit.notes.cohorts.tables import Wanted
from clinaudit.notes.text import MOST_NOTE_BYTES

_ONE_COLUMN = "\x1f"
_SEPARATORS = (",", "\t", ";", "|")
_TOP_LINES, _TOP_BYTES = 500, 2**18
_FOOTER = re.compile(
    r"\W*(\d[\d,]* (rows?|records?|notes?)\b|(total|end of|generated|exported|completion time)\b)", re.I
)
_QUOTE_THEM = "Put each note in double quotes, and double the quotes inside it."

csv.field_size_limit(4 * MOST_NOTE_BYTES)


class BrokenRow(AuditError):
    """From some line on, the file's cells are not where its header says."""


def read(file: File, wanted: Wanted) -> tuple[Header, Iterator[list[str]]]:
    """The header, and the rows below it."""
    with tables.open_text(file) as stream:
        top = list(itertools.islice(tables.lines(stream, file), _TOP_LINES))
    separator, header, lines_above = _dialect(top, wanted)
    is_padded = any(f"{separator} " in line for line in top[max(lines_above - 1, 0) : lines_above])
    return header, _rows(file, _RowCheck(header, separator, wanted, is_padded), lines_above)


def looks_like_table(data: bytes, wanted: Wanted) -> bool:
    """Whether a file opens as a table does. Excel saves tab-separated files as .txt."""
    # Names and separators are ASCII, so dropping the zero bytes of UTF-16 is decoding enough.
    text = data[:_TOP_BYTES].replace(b"\0", b"").decode("ascii", errors="ignore")
    # Most text files are notes, and this is a fast way to see it.
    openings = (line for line in text[:2000].splitlines()[:6] if len(line) < 600 and not line.endswith("."))
    cells = (value for line in openings for value in re.split("[,\t;|]", line) if len(value) < min(40, len(line)))
    if not any(wanted(name) or names.is_known(name) for name in map(tables.column_name, cells)):
        return False
    top = list(itertools.islice(io.StringIO(text, newline=""), _TOP_LINES))
    separator, header, lines_above = _dialect(top, wanted)
    rows = [row for row, _ in _top_rows(top[lines_above:], separator) if filled(row)]
    fitting = sum(len(row) == len(header.cells) for row in rows)
    # A note may open with a form, such as "Patient, Jo Roe". A header has more to show for itself.
    known = [name for name in header.names if wanted(name) or names.is_known(name)]
    is_telling = len(known) > 1 or (len(rows) > 1 and (header.is_wanted or "".join(known).endswith("id")))
    return header.is_certain and is_telling and filled(header.cells) > 1 and fitting > 0.6 * len(rows)


def has_more_rows_than(file: File, most: int) -> bool:
    """A fast count of line ends outside quotes, which the parser confirms only when it is over."""
    line_ends = inside_quotes = 0
    for block in tables.blocks(file):
        pieces = block.split(b'"')
        line_ends += b"".join(pieces[inside_quotes::2]).count(b"\n")
        inside_quotes = (inside_quotes + len(pieces) - 1) % 2
        if line_ends > most:
            break
    else:
        return False
    with tables.open_text(file) as stream, suppress(csv.Error):
        top = list(itertools.islice(stream, _TOP_LINES))
        separator, _, lines_above = _dialect(top, names.is_text)
        below = csv.reader(itertools.chain(top[lines_above:], stream), delimiter=separator)
        return any(itertools.islice(filter(any, below), most, None))
    return False


def _top_rows(lines: Iterable[str], separator: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the number of the line that it ends on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    with suppress(csv.Error):  # the strict reader reports it
        for row in itertools.islice(reader, WITHIN_ROWS):
            rows.append((row, reader.line_num))
    return rows


def _dialect(top: list[str], wanted: Wanted) -> tuple[str, Header, int]:
    """The separator, the header, and the number of lines down to the header's end.

    Prose is full of commas and semicolons, so the header alone says which one separates the columns.
    """
    choices = []
    for separator in (_ONE_COLUMN, *(mark for mark in _SEPARATORS if any(mark in line for line in top))):
        rows = _top_rows(top, separator)
        header = find_header([row for row, _ in rows], wanted)
        choices.append((separator, header, rows[header.row][1] if rows else 0))
    # Read as one column, a whole header line is a single unknown name, which proves nothing.
    return max(choices, key=lambda choice: (choice[1].is_wanted, filled(choice[1].cells) > 1, choice[1].score))


class _RowCheck:
    """Finds rows that parse, but not as their writer meant."""

    def __init__(self, header: Header, separator: str, wanted: Wanted, is_padded: bool):
        self.separator, self._width = separator, len(header.cells)
        self._text_at = next((number for number, name in enumerate(header.names) if wanted(name)), None)
        # In a file with no space after its separators, a separator and a space are a note's punctuation.
        self._punctuation = None if is_padded or separator not in ",;" else f"{separator} "
        self._first_cell_above = ""

    def fault(self, row: list[str], last_line: str, line_count: int) -> str | None:
        if self._text_at is None or self._width == 1:
            return None
        above, self._first_cell_above = self._first_cell_above, row[0].strip()
        if line_count > 1:
            return "a stray double quote joins several rows into one" if self._swallows_rows(row) else None
        is_punctuated = bool(self._punctuation and '"' not in last_line and self._punctuation in last_line)
        if len(row) == self._width and not is_punctuated:
            return None
        if _FOOTER.match(row[0]):
            return None
        lacks_text = len(row) <= max(self._text_at, 1) and not _is_code(row[0])
        if lacks_text or (above and " " not in above and " " in row[0].strip()):
            return "a note seems to run over several lines without quotes"
        is_padded_row = len(row) == self._width and last_line.count(self._punctuation or "") == self._width - 1
        if is_punctuated and len(row) <= self._width and not (is_padded_row and " " not in row[0]):
            return f'a "{self.separator}" inside an unquoted note seems to cut it short'
        return None

    def _swallows_rows(self, row: list[str]) -> bool:
        """Whether every further line of a quoted cell is itself a row."""
        for number, value in enumerate(row):
            if value.count(self.separator) < self._width - 1 or "\n" not in value:
                continue
            if not (further := value.splitlines()[1:]):
                continue
            further[-1] = self.separator.join([further[-1], *row[number + 1 :]])
            split = [line.split(self.separator) for line in further]
            if all(len(cells) >= self._width and self._starts_a_row(cells, row) for cells in split):
                return True
        return False

    def _starts_a_row(self, cells: list[str], row: list[str]) -> bool:
        if _is_code(row[0]):
            is_thousands = self.separator == "," and re.match(r"\d{3} ", cells[1])
            return _shape(cells[0]) == _shape(row[0]) and not is_thousands and not cells[1].startswith(" ")
        return self.separator == "\t" and len(cells) == self._width and (self._width > 2 or _is_code(cells[1]))


def _is_code(value: str) -> bool:
    return " " not in value.strip() and any(map(str.isdigit, value))


def _shape(code: str) -> str:
    return re.sub(r"\d+", "0", code)


def _rows(file: File, check: _RowCheck, lines_above: int) -> Iterator[list[str]]:
    last_line = ""

    def remembered(lines: Iterator[str]) -> Iterator[str]:
        nonlocal last_line
        for last_line in lines:  # noqa: UP028
            yield last_line

    with tables.open_text(file) as stream:
        below = itertools.islice(tables.lines(stream, file), lines_above, None)
        reader = csv.reader(remembered(below), delimiter=check.separator, strict=True, skipinitialspace=True)
        lines_read = 0
        try:
            for row in reader:
                if any(map(str.strip, row)):
                    if fault := check.fault(row, last_line, reader.line_num - lines_read):
                        line = lines_above + lines_read + 1
                        raise BrokenRow(f"{file.name} breaks at line {line}: {fault}. {_QUOTE_THEM}")
                    yield row
                lines_read = reader.line_num
        except csv.Error as error:
            line = lines_above + reader.line_num
            raise BrokenRow(f"{file.name} breaks near line {line}: {error}. {_QUOTE_THEM}") from None
