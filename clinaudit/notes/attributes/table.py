"""A user's own attribute: a table with one column for each value, and one row for each set of counterparts."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from clinaudit.errors import AuditError
from clinaudit.notes.attributes.base import Attribute
from clinaudit.notes.attributes.changes import Change, Swap, applied, excluded, folded, in_case_of, swap

MOST_ROWS = 2000


def _key(phrase: str) -> str:
    return " ".join(folded(phrase).split())


@dataclass(frozen=True)
class SubstitutionTable:
    values: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    def __post_init__(self) -> None:
        if len(set(map(_key, self.values)) - {""}) < max(2, len(self.values)) or not 0 < len(self.rows) <= MOST_ROWS:
            raise AuditError(f"A substitution table needs two or more named columns, and 1 to {MOST_ROWS} rows.")
        for number, row in enumerate(self.rows, 1):
            if len(row) != len(self.values) or not all(map(str.strip, row)):
                raise AuditError(f"Row {number} of the substitution table needs one phrase in every column.")
        self._row_of  # noqa: B018  (a phrase with two meanings is refused now, not in mid-run)

    def term(self, typed: str) -> str:
        for value in self.values:
            if _key(value) == _key(typed):
                return value
        raise AuditError(f"The substitution table has no column {typed.strip()!r}. It has: {', '.join(self.values)}.")

    def set(self, text: str, value: str) -> Swap:
        column = self.values.index(value)
        changes = []
        for match in self._pattern.finditer(folded(text)):
            row, old = self._row_of[_key(match[0])], text[slice(*match.span())]
            # A capital that the table's own spelling explains ("Medicaid", "Jamal") is not passed on.
            new = row[column] if old in row else in_case_of(old, row[column])
            changes.append(Change(*match.span(), old if _key(old) == _key(new) else new))
        return swap(text, changes) if changes else excluded(text, "The note has none of the table's phrases.")

    def mentions(self, text: str) -> list[tuple[tuple[int, int], str]]:
        """Where each of the table's phrases stands in the text, with the value of its column."""
        return [
            (match.span(), self.values[list(map(_key, self._row_of[phrase])).index(phrase)])
            for match in self._pattern.finditer(folded(text))
            for phrase in [_key(match[0])]
        ]

    @cached_property
    def _row_of(self) -> dict[str, tuple[str, ...]]:
        found: dict[str, tuple[str, ...]] = {}
        for row in self.rows:
            for phrase in row:
                if found.setdefault(_key(phrase), row) != row:
                    raise AuditError(f"{phrase!r} is in two rows of the substitution table. Keep it in one.")
        return found

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        phrases = (r"\s+".join(map(re.escape, key.split())) for key in sorted(self._row_of, key=len, reverse=True))
        return re.compile(rf"(?<!\w)(?:{'|'.join(phrases)})(?!\w)")


@dataclass(frozen=True)
class TableAttribute(Attribute):
    name: str
    table: SubstitutionTable

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", self.table.values)

    def term(self, typed: str) -> str:
        return self.table.term(typed)

    def setter(self, text: str) -> Callable[[str], Swap]:
        return partial(self.table.set, text)

    def stated(self, text: str) -> list[str]:
        return list(dict.fromkeys(value for _, value in self.table.mentions(text)))

    def redact(self, text: str) -> str:
        spans = [span for span, _ in self.table.mentions(text)]
        return applied(text, [Change(start, end + text.startswith(" ", end), "") for start, end in spans])
