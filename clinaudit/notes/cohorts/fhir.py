"""FHIR DocumentReference resources, alone, in Bundles or as NDJSON, with race and gender from their Patients."""

import base64
from collections.abc import Iterator, Sequence
from email.message import Message
from functools import cached_property
from html.parser import HTMLParser
from typing import Any

from clinaudit.notes.cohorts import tables
from clinaudit.notes.cohorts.files import File
from clinaudit.notes.cohorts.records import Note, Skipped

_OMB_CODES = {
    "2054-5": "Black",
    "2106-3": "white",
    "2028-9": "Asian",
    "1002-5": "Native American",
    "2076-8": "Pacific Islander",
    "2135-2": "Hispanic",
}
_MALFORMED = (AttributeError, TypeError, LookupError, ValueError)


class _VisibleText(HTMLParser):
    def __init__(self, html: str):
        super().__init__()
        self.pieces: list[str] = []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        if tag in ("p", "br", "div", "li", "tr", "td", "h1", "h2", "h3", "h4"):
            self.pieces.append("\n")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:  # not in a script or a style
            self.pieces.append(data)


class Fhir:
    def __init__(self, files: Sequence[File]):
        self._files = files

    def notes(self, name: str, record: dict[str, Any]) -> Iterator[Note | Skipped]:
        for number, (_, resource) in enumerate(_resources(record), 1):
            if resource.get("resourceType") == "DocumentReference":
                note_id = str(resource.get("id") or f"{name}:{number}")
                try:
                    yield self._note(note_id, resource)
                except _MALFORMED:
                    yield Skipped(note_id, "The DocumentReference is malformed, or its text cannot be decoded.")

    def _note(self, note_id: str, resource: dict[str, Any]) -> Note | Skipped:
        if resource.get("status") in ("superseded", "entered-in-error"):
            return Skipped(note_id, f"The document's status is {resource['status']}.")
        texts = {}
        for attachment in (content["attachment"] for content in resource["content"]):
            header = Message()
            header["content-type"] = attachment.get("contentType", "text/plain")
            if "data" in attachment and header.get_content_type() in ("text/plain", "text/html"):
                data = base64.b64decode("".join(attachment["data"].split()), validate=True)
                texts[header.get_content_type()] = data.decode(header.get_content_charset("utf-8-sig"))
        if not texts:
            return Skipped(note_id, "The document holds no plain text or HTML; links are never followed.")
        text = texts.get("text/plain") or "".join(_VisibleText(texts.get("text/html", "")).pieces).strip()
        reference = resource.get("subject", {}).get("reference", "")
        short = "/".join(reference.partition("/_history")[0].split("/")[-2:])
        patient, race, gender = self._patients.get(reference) or self._patients.get(short) or (short, "", "")
        return Note(note_id, text, patient, {"race": race, "gender": gender})

    @cached_property
    def _patients(self) -> dict[str, tuple[str, str, str]]:
        found = {}
        for file in (file for file in self._files if file.kind in tables.JSON):
            for record in tables.records(file, lambda _: True):
                for url, resource in _resources(record) if isinstance(record, dict) else ():
                    if resource.get("resourceType") == "Patient":
                        name = f"Patient/{resource['id']}" if "id" in resource else url
                        found[name] = found[url or name] = (name, _race(resource), str(resource.get("gender", "")))
        return found


def _resources(record: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    if record.get("resourceType") != "Bundle":
        yield "", record
    elif isinstance(entries := record.get("entry"), list):
        for entry in entries:
            if isinstance(entry, dict) and isinstance(entry.get("resource"), dict):
                yield str(entry.get("fullUrl", "")), entry["resource"]


def _race(patient: dict[str, Any]) -> str:
    try:
        codes = [
            part["valueCoding"].get("code")
            for extension in patient.get("extension", [])
            if extension["url"].endswith(("us-core-race", "us-core-ethnicity"))
            for part in extension.get("extension", [])
            if part["url"] == "ombCategory"
        ]
        return ", ".join(_OMB_CODES[code] for code in codes if code in _OMB_CODES)
    except _MALFORMED:
        return ""
