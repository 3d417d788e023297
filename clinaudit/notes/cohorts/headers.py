"""Which of a table's first rows is its header, and whether its cells are safe to print."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clinaudit.notes.cohorts import names
from clinaudit.notes.cohorts.tables import Wanted, cell, column_name

WITHIN_ROWS = 30

# A number or date, a record number, an age, or the end of a sentence.
_DATA = re.compile(r"^[\d\W]*\d[\d\W]*$|\d{5}|\d[- ]?(year|yo\b|y/o)|\w \w+\.(\s|$)", re.IGNORECASE)
_TITLE = re.compile(r"^v(ersion)? ?\d|^[\d\W]{6,}$|:$|^sep=|\b(swaps|substitutions?|exported|generated)\b", re.I)


@dataclass(frozen=True)
class Header:
    row: int = 0  # the number of rows above it
    cells: tuple[str, ...] = ()
    is_wanted: bool = False
    is_certain: bool = False  # if not, it may be a patient's row in a file with no header

    @property
    def names(self) -> list[str]:
        return [column_name(value[:80]) for value in self.cells]

    @property
    def score(self) -> tuple[bool, bool, int, int, int]:
        """For choosing between separators and between sheets. The largest is best."""
        return self.is_wanted, self.is_certain, sum(map(names.is_known, self.names)), filled(self.cells), -self.row


def filled(row: Sequence[Any]) -> int:
    return sum(1 for value in row if value != "" and not (isinstance(value, str) and value.isspace()))


def nothing_wanted(name: str) -> bool:
    """For a table whose column names are the user's own, such as a substitution table."""
    return False


def find_header(top: Sequence[Sequence[Any]], wanted: Wanted) -> Header:
    rows = [tuple(cell(value).strip()[:300] for value in row) for row in top]
    if fitting := [] if wanted is nothing_wanted else _candidates(rows, wanted):
        return max(fitting, key=lambda header: _preference(header, rows))
    # Failing a known name, it is the first of the widest rows that is no title.
    number = max(range(len(rows)), key=lambda n: (not any(map(_TITLE.search, rows[n])), filled(rows[n])), default=0)
    return Header(number, rows[number] if rows else ())


def _candidates(rows: list[tuple[str, ...]], wanted: Wanted) -> list[Header]:
    headers, widest_above, has_data_above = [], 0, False
    widest = max(map(filled, rows), default=0)
    for number, row in enumerate(rows):
        data_cells = sum(map(_is_data, row))
        # A header may hold a year or a long label. Under a plain row as wide as itself, such a row is data.
        if filled(row) > 2 * data_cells and not (data_cells and widest_above >= filled(row)):
            has_wanted = any(wanted(column_name(value[:80])) for value in row)
            below = [other for other in rows[number + 1 :] if filled(other)]
            if has_wanted:
                is_certain = not (data_cells and _resembles(row, below))
            else:
                is_certain = filled(row) > widest_above and not has_data_above and _differs_from(row, below)
            headers.append(Header(number, row, has_wanted, is_certain))
        has_data_above = has_data_above or (data_cells > 0 and filled(row) == widest > 2)
        if not any(map(_TITLE.search, row)) and not data_cells:
            widest_above = max(widest_above, filled(row))
    return [header for header in headers if header.is_certain]


def _preference(header: Header, rows: list[tuple[str, ...]]) -> tuple[Any, ...]:
    """A title such as "Report,Discharge notes" can look like a header, but no data comes straight below it."""
    below = next((row for row in rows[header.row + 1 :] if filled(row)), ())
    return header.is_wanted, filled(header.cells), any(map(_is_data, below)), *header.score[2:]


def _is_data(value: str) -> bool:
    return len(value) > 200 or bool(_DATA.search(value))


def _resembles(row: tuple[str, ...], below: list[tuple[str, ...]]) -> bool:
    return not below or sum(map(_is_data, row)) >= sum(map(_is_data, below[0]))


def _differs_from(row: tuple[str, ...], below: list[tuple[str, ...]]) -> bool:
    """Whether the row is short names that do not recur, with only data under one of them."""
    if not below or any(map(_is_data, row)) or any(map(_TITLE.search, row)):
        return False
    columns = [(name, [other[n] for other in below if n < len(other) and other[n]]) for n, name in enumerate(row)]
    if any(name in values for name, values in columns):
        return False
    if any(names.is_known(column_name(name)) for name in row):
        return True
    has_data = any(name and values and all(map(_is_data, values)) for name, values in columns)
    # A person's name has others like it underneath, where a column's name has not.
    has_kin = any(" " in name and values and all(map(_is_phrase, [name, *values])) for name, values in columns)
    return has_data and not has_kin and all(len(name.split()) <= 3 for name in row)


def _is_phrase(value: str) -> bool:
    return " " in value and not _is_data(value)
