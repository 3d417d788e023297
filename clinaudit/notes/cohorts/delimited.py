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
    if not any(count > most for count in itertools.accumulate(_row_ends(file))):
        return False
    with tables.open_text(file) as stream, suppress(csv.Error):
        top = list(itertools.islice(stream, _TOP_LINES))
        separator, _, lines_above = _dialect(top, names.is_text)
        below = csv.reader(itertools.chain(top[lines_above:], stream), delimiter=separator)
        return any(itertools.islice((row for row in below if any(row)), most, None))
    return False


def _row_ends(file: File) -> Iterator[int]:
    inside_quotes = 0
    for block in tables.blocks(file):
        pieces = block.split(b'"')
        yield b"".join(pieces[inside_quotes::2]).count(b"\n")
        inside_quotes = (inside_quotes + len(pieces) - 1) % 2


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
        # With no known name to go by, as in a substitution table, more rows are as wide as the right header.
        fitting = 0 if header.is_certain else sum(filled(row) == filled(header.cells) for row, _ in rows)
        # Read as one column, a whole header line is a single unknown name, which proves nothing.
        merit = (header.is_wanted, _is_split(header), header.is_certain, fitting, header.score)
        choices.append((merit, (separator, header, rows[header.row][1] if rows else 0)))
    return max(choices, key=lambda choice: choice[0])[1]


def _is_split(header: Header) -> bool:
    return len(header.cells) > 1 if header.is_wanted else filled(header.cells) > 1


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
        lacks_text = len(row) <= max(self._text_at, 1) and not _is_like(row[0].strip(), above)
        if lacks_text or (above and " " not in above and " " in row[0].strip()):
            return "a note seems to run over several lines without quotes"
        if is_punctuated and self._cuts_the_note(last_line.rstrip("\r\n").split(self.separator), self._text_at):
            return f'a "{self.separator}" inside an unquoted note seems to cut it short'
        return None

    def _cuts_the_note(self, cells: list[str], text_at: int) -> bool:
        """Whether the cell after the note reads as more of its sentence."""
        if not text_at + 1 < len(cells) <= self._width:
            return False
        text, following = cells[text_at].strip(), cells[text_at + 1]
        is_padded = len(cells) == self._width and all(value.startswith(" ") for value in cells[1:])
        return " " in text and not text.endswith(".") and following.startswith(" ") and not is_padded

    def _swallows_rows(self, row: list[str]) -> bool:
        """Whether every further line of a quoted cell is itself a row."""
        for number, value in enumerate(row):
            if (start := value.find("\n") + 1) and self._starts_a_row(value[start:].partition("\n")[0], row, number):
                return all(self._starts_a_row(line, row, number) for line in value[start:].splitlines())
        return False

    def _starts_a_row(self, line: str, row: list[str], column: int) -> bool:
        # The line on which the quote closes has only the cells up to that column.
        if len(cells := line.split(self.separator)) < max(column + 1, 2):
            return False
        if _is_code(row[0]):
            is_thousands = self.separator == "," and re.match(r"\d{3} ", cells[1])
            return _shape(cells[0]) == _shape(row[0]) and not is_thousands and not cells[1].startswith(" ")
        return self.separator == "\t" and len(cells) in (column + 1, self._width) and len(cells) > 2


def _is_code(value: str) -> bool:
    return " " not in value.strip() and any(map(str.isdigit, value))


def _is_like(code: str, above: str) -> bool:
    """Whether a row's first cell is an id like that of the row above it, if there is one."""
    return _is_code(code) and (not above or _shape(code) == _shape(above) or len(code) == len(above) > 8)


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
                # SQL shells put dashes under the header, and a table copied from a chat ends in a code fence.
                if any(value.strip(" \t\xa0-`") for value in row):
                    if fault := check.fault(row, last_line, reader.line_num - lines_read):
                        line = lines_above + lines_read + 1
                        raise BrokenRow(f"{file.name} breaks at line {line}: {fault}. {_QUOTE_THEM}")
                    yield row
                lines_read = reader.line_num
        except csv.Error as error:
            line = lines_above + reader.line_num
            raise BrokenRow(f"{file.name} breaks near line {line}: {error}. {_QUOTE_THEM}") from None
