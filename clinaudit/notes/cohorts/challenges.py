"""The labelled sets of the TGS paper, each in its own layout: i2b2 2008, n2c2 2018, SHAC's brat files and PubMedQA."""

import re
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError
from zipfile import BadZipFile

from defusedxml import DefusedXmlException, ElementTree

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts.files import File
from clinaudit.notes.cohorts.records import Note, Skipped
from clinaudit.notes.cohorts.tables import cell, column_name
from clinaudit.notes.text import MOST_NOTE_BYTES, decode_note

MOST_XML_BYTES = 128 * 2**20

# Of several events of one kind, the first of these that any of them has.
_STATUSES = ("current", "past", "none")


def _parsed(file: File) -> Element:
    try:
        with file.open() as stream:
            content = stream.read(MOST_XML_BYTES + 1)
        if len(content) > MOST_XML_BYTES:
            raise AuditError(f"{file.name} is over {MOST_XML_BYTES // 2**20} MB of XML. Split it.")
        return ElementTree.fromstring(content)
    except DefusedXmlException:
        raise AuditError(f"{file.name} declares XML entities, which are never expanded.") from None
    except (ParseError, LookupError, ValueError, OSError, EOFError, zlib.error, BadZipFile) as error:
        where = f" near line {error.position[0]}" if isinstance(error, ParseError) else ""
        raise AuditError(f"{file.name} is not valid XML{where}.") from None


def _named(root: Element, name: str) -> list[Element]:
    return [each for each in root.iter() if each.tag.lower() == name]


class Xml:
    """i2b2 keeps its labels in files apart from the records, and n2c2 in each patient's own file."""

    def __init__(self, files: Sequence[File]):
        self._files = [file for file in files if file.kind == ".xml"]

    def notes(self, file: File) -> Iterator[Note | Skipped]:
        root = _parsed(file)
        if _named(root, "disease"):
            return
        if docs := _named(root, "doc"):
            for doc in docs:
                name = doc.get("id", "").strip()
                yield Note(name, "".join(doc.itertext()).strip(), name, self._labels.get(name, {}))
        elif texts := _named(root, "text"):
            met = {column_name(tag.tag): tag.get("met", "") for tags in _named(root, "tags") for tag in tags}
            yield Note(file.stem, (texts[0].text or "").strip(), file.stem, met)
        else:
            yield Skipped(file.name, "The file is XML, but neither i2b2 2008's nor n2c2 2018's.")

    @cached_property
    def _labels(self) -> dict[str, dict[str, str]]:
        """A disease's column holds the intuitive judgment. Where two files disagree, it is left empty."""
        labels: dict[str, dict[str, str]] = {}
        for source in (each for file in self._files for each in _named(_parsed(file), "diseases")):
            suffix = "_textual" * (source.get("source", "").lower() == "textual")
            for disease in source:
                column = column_name(disease.get("name", "")) + suffix
                for doc in disease:
                    own, judgment = labels.setdefault(doc.get("id", "").strip(), {}), doc.get("judgment", "").upper()
                    own[column] = judgment if own.get(column, judgment) == judgment else ""
        return labels


def brat_files(files: Sequence[File]) -> dict[str, File]:
    """Each annotation file, by the name of its text file."""
    return {str(PurePosixPath(file.name.lower()).with_suffix(".txt")): file for file in files if file.kind == ".ann"}


def brat_labels(file: File) -> dict[str, str]:
    """From each event to its Status span, and from there to that span's value."""
    with file.open() as stream:
        content = stream.read(MOST_NOTE_BYTES + 1)
    lines = [line.split() for line in decode_note(content, "Its .ann file").splitlines()] if content.strip() else []
    values = {w[2]: w[3].lower() for w in lines if len(w) > 3 and w[0][0] == "A" and w[1].startswith("Status")}
    found: dict[str, set[str]] = {}
    for _, trigger, *arguments in (words for words in lines if len(words) > 1 and words[0][0] == "E"):
        spans = (match[1] for each in arguments if (match := re.fullmatch(r"Status\d*:(\w+)", each)))
        found.setdefault(column_name(trigger.partition(":")[0]), set()).update(values[s] for s in spans if s in values)
    return {kind: next((s for s in _STATUSES if s in own), min(own)) for kind, own in found.items() if own}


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
