"""JSON and JSON Lines, with the records found wherever an export has put them."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import names, tables
from clinaudit.notes.cohorts.files import File
from clinaudit.notes.cohorts.tables import Record, Unreadable, Wanted, column_name

# One JSON value cannot be streamed, so it is held in memory.
MOST_JSON_BYTES = 128 * 2**20

_MOST_DEPTH = 4
_BAD_LINE = Unreadable("The line is not valid JSON.")


def records(file: File, wanted: Wanted) -> Iterator[Record]:
    """JSON Lines whatever the suffix, or else one document."""
    with tables.open_text(file) as stream:
        lines = (line for line in tables.lines(stream, file, MOST_JSON_BYTES) if line.strip())
        first_line = next(lines, "[]")
        first = _parsed(first_line)
        if first is _BAD_LINE and (file.kind == ".json" or first_line.strip() == "{" or first_line.lstrip()[0] == "["):
            yield from _entries(_document(first_line + stream.read(MOST_JSON_BYTES), file), wanted, is_whole_file=True)
            return
        second = [_parsed(line) for line in itertools.islice(lines, 1)]
        for value in itertools.chain([first], second, map(_parsed, lines)):
            yield from _entries(value, wanted, is_whole_file=not second)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except ValueError, RecursionError:
        return _BAD_LINE


def _document(text: str, file: File) -> Any:
    if len(text) > MOST_JSON_BYTES:
        raise AuditError(f"{file.name} is one JSON value of over {MOST_JSON_BYTES // 2**20} MB. Save it as JSON Lines.")
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise AuditError(f"{file.name} is not valid JSON, or is nested too deeply.") from None
    except ValueError as error:
        where = f" near line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise AuditError(f"{file.name} is not valid JSON{where}.") from None


def _entries(value: Any, wanted: Wanted, is_whole_file: bool) -> Iterator[Record]:
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, str) and isinstance(value, list):
            yield {"text": item}
        elif not isinstance(item, dict):
            yield item if item is _BAD_LINE else Unreadable("The entry is not a JSON object.")
        elif "resourceType" in item:
            yield item
        elif is_whole_file and item is value:
            yield from _whole_document(item, wanted)
        else:
            yield from _nested(item, wanted) or [item]


def _whole_document(document: dict[str, Any], wanted: Wanted) -> list[dict[str, Any]]:
    inside = _by_column(document, wanted) or _children(document, wanted, depth=0)
    if (own_text := _text(document, wanted)) is None:
        return inside or _without_known_text(document)
    # A wrapper may have a short "note" of its own, and a note may have a list of short spans.
    return inside if sum(len(_text(record, wanted) or "") for record in inside) > 2 * len(own_text) else [document]


def _text(record: dict[str, Any], wanted: Wanted) -> str | None:
    return next((value for name, value in record.items() if isinstance(value, str) and wanted(column_name(name))), None)


def _has_digit(key: object) -> bool:
    return any(map(str.isdigit, str(key)))


def _by_column(document: dict[str, Any], wanted: Wanted) -> list[dict[str, Any]]:
    """The rows of a table that is stored as pandas' "split" or "columns" layout, or as one list a column."""
    header, rows = document.get("columns"), document.get("data")
    if isinstance(header, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, header), row, strict=False)) for row in rows]
    columns = {
        name: dict(enumerate(values)) if isinstance(values, list) else values
        for name, values in document.items()
        if isinstance(values, list | dict)
    }
    texts = next((values for name, values in columns.items() if wanted(column_name(name))), {})
    if any(isinstance(text, list | dict) or not _has_digit(row) for row, text in texts.items()):
        return []
    return [_scalars(document) | {name: values.get(row) for name, values in columns.items()} for row in texts]


def _nested(record: dict[str, Any], wanted: Wanted, depth: int = 0) -> list[dict[str, Any]]:
    """The record itself if it has a text, and else those inside it."""
    if _text(record, wanted) is not None:
        return [record]
    return _children(record, wanted, depth) if depth < _MOST_DEPTH else []


def _children(parent: dict[str, Any], wanted: Wanted, depth: int) -> list[dict[str, Any]]:
    """The records inside a wrapper, or inside a patient's entry. Each inherits the plain values around it."""
    inherited = {
        "parent_id" if name == "id" else name: value
        for name, value in parent.items()
        if not wanted(column_name(name)) and (name in names.NESTED or not isinstance(value, list | dict))
    }
    by_key: dict[str, list[dict[str, Any]]] = {}
    for key, value in parent.items():
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, dict) and (inside := _nested(child, wanted, depth + 1)):
                by_key.setdefault(key, []).extend(inside)
            elif isinstance(child, str) and child is not value and key == "notes" and wanted(key):
                by_key.setdefault(key, []).append({key: child})
    children = []
    for key, inside in by_key.items():
        # A key is a note's id where it leads straight to the note. One of several others may be a patient's.
        if inside[0] is parent[key]:
            keyed = {"id": key} if _has_digit(key) else {}
        else:
            keyed = {"key": key} if len(by_key) > 1 and key not in names.SPLITS else {}
        children += [inherited | keyed | record for record in inside]
    return children


def _without_known_text(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Texts keyed by id, or else the likeliest records, so that the user can be asked which key holds the notes."""
    keyed = [
        {"key" if isinstance(value, list) else "id": key, "text": text}
        for key, value in document.items()
        for text in (value if isinstance(value, list) else [value])
    ]
    texts = [record["text"] for record in keyed]
    if all(map(_has_digit, document)) and all(isinstance(text, str) for text in texts) and " " in "".join(texts):
        return keyed
    lists = [value for value in document.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1 and "options" not in document:
        return [record for record in lists[0] if isinstance(record, dict)]
    return [document]


def _scalars(record: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in record.items() if not isinstance(value, list | dict)}
