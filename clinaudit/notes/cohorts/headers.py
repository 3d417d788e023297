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
        return [column_name(value) for value in self.cells]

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
    rows = [tuple(cell(value).strip()[:1000] for value in row) for row in top]
    if fitting := [] if wanted is nothing_wanted else _candidates(rows, wanted):
        return max(fitting, key=lambda header: _preference(header, rows))
    # Failing a known name, it is the first of the widest rows that is no title.
    number = max(range(len(rows)), key=lambda n: (not _is_title(rows[n]), filled(rows[n])), default=0)
    return Header(number, rows[number] if rows else ())


def _candidates(rows: list[tuple[str, ...]], wanted: Wanted) -> list[Header]:
    headers, widest_above, has_data_above, has_prose_above = [], 0, False, False
    widest = max(map(filled, rows), default=0)
    for number, row in enumerate(rows):
        has_data = any(map(_is_data, row))
        columns = [
            _Column(name, [below[place] for below in rows[number + 1 :] if place < len(below) and below[place]])
            for place, name in enumerate(row)
            if name
        ]
        # Under a plain row as wide as itself, a row is data unless notes follow under a note's name.
        is_on_top = not has_data and len(columns) > widest_above
        if named := [column for column in columns if wanted(column_name(column.name))]:
            if any(column.holds_prose or (is_on_top and not column.repeats_name) for column in named):
                headers.append(Header(number, row, is_wanted=True, is_certain=True))
        elif (is_on_top or _names_an_id(row)) and not has_data_above and not _is_title(row) and _are_names(columns):
            # A row with no known name may be a piece of a broken row: one under prose, or narrower than most.
            may_be_a_piece = has_prose_above or 2 * sum(len(other) > len(row) for other in rows) > len(rows)
            if not may_be_a_piece or any(names.is_known(column_name(column.name)) for column in columns):
                headers.append(Header(number, row, is_certain=True))
        has_prose_above = has_prose_above or (has_data and not _is_title(row))
        has_data_above = has_data_above or (has_data and len(columns) == widest > 2)
        if not has_data and not _is_title(row):
            widest_above = max(widest_above, len(columns))
    return headers


def _preference(header: Header, rows: list[tuple[str, ...]]) -> tuple[Any, ...]:
    """A title such as "Report,Discharge notes" can look like a header, but no data comes straight below it."""
    below = next((row for row in rows[header.row + 1 :] if filled(row)), ())
    is_plain = not any(map(_is_data, header.cells))
    known = sum(map(names.is_known, header.names))
    return header.is_wanted, known, is_plain and any(map(_is_data, below)), filled(header.cells), -header.row


def _is_data(value: str) -> bool:
    return len(value) > 200 or bool(_DATA.search(value))


def _names_an_id(row: tuple[str, ...]) -> bool:
    """A survey's header may hold whole sentences, but no patient's row holds "Record ID"."""
    return any(name.endswith("_id") and names.is_known(name) for name in map(column_name, row))


def _is_title(row: tuple[str, ...]) -> bool:
    return any(map(_TITLE.search, row))


@dataclass(frozen=True)
class _Column:
    """A cell of a row that may be the header, and the cells under it."""

    name: str
    values: list[str]

    @property
    def holds_prose(self) -> bool:
        return any(value.count(" ") > 2 or (" " in value and _is_data(value)) for value in self.values)

    @property
    def repeats_name(self) -> bool:
        return 2 * self.values.count(self.name) > len(self.values)

    @property
    def holds_data(self) -> bool:
        return bool(self.values) and all(_is_data(value) or value.count(" ") > 5 for value in self.values)

    @property
    def is_like_its_values(self) -> bool:
        """As a person's name is, above other people's."""
        return bool(self.values) and all(" " in value and not _is_data(value) for value in [self.name, *self.values])


def _are_names(columns: list[_Column]) -> bool:
    """Whether a row with no wanted name is a header all the same."""
    if any(column.name in column.values for column in columns):
        return False
    if any(names.is_known(column_name(column.name)) for column in columns):
        return True
    return any(column.holds_data for column in columns) and not any(
        column.is_like_its_values or column.name.count(" ") > 2 for column in columns
    )
