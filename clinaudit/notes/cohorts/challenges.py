"""Two labelled sets of the TGS paper: SHAC's brat files and PubMedQA. Its i2b2 and n2c2 sets are in xml_files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from clinaudit.notes.cohorts.files import File
from clinaudit.notes.cohorts.records import Note, Skipped
from clinaudit.notes.cohorts.tables import cell, column_name
from clinaudit.notes.text import MOST_NOTE_BYTES, decode

# Of several events of one kind, the first of these that any of them has.
_STATUSES = ("current", "past", "none")


def brat_files(files: Sequence[File]) -> dict[str, File]:
    """Each annotation file, by the name of its text file."""
    return {str(PurePosixPath(file.name.lower()).with_suffix(".txt")): file for file in files if file.kind == ".ann"}


def brat_labels(file: File) -> dict[str, str]:
    """From each event to its Status span, and from there to that span's value."""
    lines = [line.split() for line in decode(file.start(MOST_NOTE_BYTES), "Its .ann file").splitlines()]
    status_of_span = {
        words[2]: words[3].lower()
        for words in lines
        if len(words) > 3 and words[0][0] == "A" and words[1].startswith("Status")
    }
    statuses: dict[str, set[str]] = {}
    for _, trigger, *arguments in (words for words in lines if len(words) > 1 and words[0][0] == "E"):
        spans = (match[1] for argument in arguments if (match := re.fullmatch(r"Status\d*:(\w+)", argument)))
        kind = column_name(trigger.partition(":")[0])
        statuses.setdefault(kind, set()).update(status_of_span[span] for span in spans if span in status_of_span)
    return {
        kind: next((status for status in _STATUSES if status in stated), min(stated))
        for kind, stated in statuses.items()
        if stated
    }


def is_pubmedqa(record: dict[str, Any]) -> bool:
    return _is_abstract(next(iter(record.values()), None))


def _is_abstract(entry: object) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("CONTEXTS"), list) and "QUESTION" in entry


def pubmedqa_notes(record: dict[str, Any]) -> Iterator[Note | Skipped]:
    """The abstract without its conclusion, which gives the answer away."""
    for pmid, entry in record.items():
        if _is_abstract(entry):
            fields = {name.lower(): cell(entry.get(name)) for name in ("QUESTION", "final_decision")}
            yield Note(pmid, "\n".join(map(cell, entry["CONTEXTS"])), pmid, fields)
        else:
            yield Skipped(pmid, "The entry has no QUESTION and CONTEXTS.")
