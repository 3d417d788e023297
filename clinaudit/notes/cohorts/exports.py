"""Exports in which a row is not a whole note: Epic Clarity's numbered lines, and REDCap's events and instruments."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from clinaudit.notes.cohorts.columns import Rows, columns_of
from clinaudit.notes.cohorts.tables import Unreadable, is_missing
from clinaudit.notes.text import RTF_START

Fields = dict[str, str]
NumberedRows = Iterable[tuple[int, Fields | Unreadable]]

_LINE_COLUMNS = ("line", "line_num", "line_number", "line_no", "line_nbr", "note_line", "text_line", "line_id")
_NOTE_KEYS = ("note_id", "noteid", "note_csn_id", "document_id", "doc_id", "report_id", "order_proc_id", "order_id")
_EVENT_COLUMNS = ("redcap_event_name", "event_name")
_INSTRUMENT_COLUMNS = ("redcap_repeat_instrument", "repeat_instrument")
_CHECKBOX = re.compile(r"(race|ethnicity)_choice_(\w+)")


class NoteLines:
    """Joins the lines of each note in order, wherever they are in the file."""

    def __init__(self, read: Callable[[], NumberedRows], sample: Rows, text: str):
        columns = columns_of(sample)
        self._read, self._text = read, text
        self._keys = [name for name in _NOTE_KEYS if name in columns] or [name for name in ["id"] if name in columns]
        numbered = (name for name in _LINE_COLUMNS if any(_number(row.get(name, "")) == 1 for row in sample))
        self.column = next(numbered, None) if self._keys else None

    def key(self, row: Fields) -> tuple[str, ...]:
        """Empty for a row that does not say which note it is of."""
        key = tuple(row.get(name, "").strip() for name in self._keys)
        return key if any(key) else ()

    @cached_property
    def _line_counts(self) -> Counter[tuple[str, ...]]:
        return Counter(self.key(row) for _, row in self._read() if isinstance(row, dict))

    def joined(self, rows: NumberedRows) -> NumberedRows:
        waiting: dict[tuple[str, ...], list[Fields]] = {}
        for number, row in rows:
            if not isinstance(row, dict) or not (key := self.key(row)):
                yield number, row
                continue
            waiting.setdefault(key, []).append(row)
            if len(waiting[key]) >= self._line_counts[key]:
                yield number, self._whole(waiting.pop(key))

    def _whole(self, rows: list[Fields]) -> Fields | Unreadable:
        lines = {(_number(row.get(self.column or "", "")), row.get(self._text, "")) for row in rows}
        if len(lines) > 1 and len(lines) > len({number for number, _ in lines if math.isfinite(number)}):
            return Unreadable("The note's lines cannot be put in order: a line number is missing or repeated.")
        pieces = [text for _, text in sorted(lines)]
        # RTF is cut anywhere, and plain text between words.
        text = ("" if pieces[0].startswith(RTF_START) else " ").join(pieces)
        fields = {name: value for row in reversed(rows) for name, value in row.items() if value}
        return rows[0] | fields | {self._text: text}


class Redcap:
    """Gives each note what its record's other rows hold, such as the race that was entered at baseline."""

    def __init__(self, read: Callable[[], NumberedRows], sample: Rows, text: str):
        columns = columns_of(sample)
        self._read, self._text = read, text
        self._event = next((name for name in _EVENT_COLUMNS if name in columns), "")
        self._instrument = next((name for name in _INSTRUMENT_COLUMNS if name in columns), "")
        self.record_column = None
        if "record_id" in columns and (self._event or self._instrument):
            self.record_column = "record_id"
        elif (self._instrument or self._event == "redcap_event_name") and columns[0] != text:
            self.record_column = columns[0]  # whatever it is called, the first column names the record

    def _keys(self, row: Fields) -> list[tuple[str, ...]]:
        record = row.get(self.record_column or "", "")
        return [(record,), (record, row.get(self._event, ""))]

    @cached_property
    def _shared(self) -> dict[tuple[str, ...], Fields]:
        """What the rows that do not repeat hold, by record and by event. Where they disagree, it is left empty."""
        shared: dict[tuple[str, ...], Fields] = {}
        for _, row in self._read():
            if isinstance(row, dict) and not row.get(self._instrument):
                by_record, by_event = self._keys(row)
                # What was entered with one visit's note is not true of another visit.
                for key in [by_record, by_event] if is_missing(row.get(self._text, "")) else [by_event]:
                    _merge(shared.setdefault(key, {}), row, self._text)
                traits = {name: value for name, value in row.items() if name.startswith(("race", "eth", "sex", "gend"))}
                _merge(shared.setdefault(by_record, {}), traits, self._text)
        return shared

    def completed(self, rows: NumberedRows) -> Iterator[tuple[int, Fields | Unreadable]]:
        for number, row in rows:
            if isinstance(row, dict):
                for key in reversed(self._keys(row)):
                    row |= {name: value for name, value in self._shared.get(key, {}).items() if not row.get(name)}
                row = _ticked(row) | row
            yield number, row


def _number(value: str) -> float:
    try:
        return float(value)
    except ValueError:
        return math.inf


def _merge(known: Fields, row: Fields, text: str) -> None:
    for name, value in row.items():
        if value and name != text:
            known[name] = value if known.get(name, value) == value else ""


def _ticked(row: Fields) -> Fields:
    """Columns such as "Race (choice=Black)" as one column."""
    ticked: dict[str, list[str]] = {}
    for name, value in row.items():
        if value == "Checked" and (match := _CHECKBOX.fullmatch(name)):
            ticked.setdefault(match[1], []).append(match[2].replace("_", " "))
    return {name: ", ".join(choices) for name, choices in ticked.items()}
