"""FHIR's DocumentReference and DiagnosticReport, alone, in Bundles or as NDJSON, joined to their Patients."""

import base64
from collections.abc import Iterator, Sequence
from contextlib import suppress
from email.message import Message
from functools import cached_property
from typing import Any

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import formats, names, tables
from clinaudit.notes.cohorts.files import File
from clinaudit.notes.cohorts.records import Note, Skipped
from clinaudit.notes.text import decode_note, html_text, without_markup

Resource = dict[str, Any]

_OMB_CODES = {
    "2054-5": "Black",
    "2106-3": "white",
    "2028-9": "Asian",
    "1002-5": "Native American",
    "2076-8": "Pacific Islander",
    "2135-2": "Hispanic",
    "2186-5": "Not Hispanic",
}
# In order of preference, where a document comes in several.
_TEXT_TYPES = (
    "text/plain",
    "text/html",
    "application/xhtml+xml",
    "text/rtf",
    "application/rtf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
)
_MALFORMED = (AttributeError, TypeError, LookupError, ValueError, AuditError)


class Fhir:
    def __init__(self, files: Sequence[File], keep_superseded: bool):
        self._files, self._keep_superseded = files, keep_superseded

    def notes(self, place: str, record: Resource, seen: dict[int, str]) -> Iterator[Note | Skipped]:
        """`seen` holds the kind of resource that each note has come in so far, since one note may come in both."""
        for number, (_, resource) in enumerate(_resources(record), 1):
            kind = resource.get("resourceType")
            if kind == "DocumentReference" or (kind == "DiagnosticReport" and "presentedForm" in resource):
                note_id = str(resource.get("id") or f"{place}:{number}")
                try:
                    note = self._note(note_id, resource)
                except _MALFORMED:
                    note = Skipped(note_id, f"The {kind} is malformed, or its text cannot be decoded.")
                if isinstance(note, Note) and seen.setdefault(hash((note.patient, note.text)), kind) != kind:
                    note = Skipped(note_id, "The note came both as a DocumentReference and as a DiagnosticReport.")
                yield note

    def _note(self, note_id: str, resource: Resource) -> Note | Skipped:
        statuses = (resource.get("status"), resource.get("docStatus"))
        if "entered-in-error" in statuses or "cancelled" in statuses:
            return Skipped(note_id, "The document was cancelled or entered in error.")
        if "superseded" in statuses and not self._keep_superseded:
            return Skipped(note_id, "The document's status is superseded; --keep-superseded keeps it.")
        attachments = resource.get("presentedForm") or [content["attachment"] for content in resource["content"]]
        text = _best_text([self._with_data(attachment, resource) for attachment in attachments])
        if text is None:
            return Skipped(note_id, "The document holds no text, HTML, RTF or Word file; links are never followed.")
        reference = resource.get("subject", {}).get("reference", "")
        patient = self._referred_to(reference) or {"name": _relative(reference), "race": "", "gender": ""}
        return Note(note_id, text, patient["name"], {key: value for key, value in patient.items() if key != "name"})

    def _with_data(self, attachment: Resource, resource: Resource) -> Resource:
        """The attachment, or the Binary that it points to, if that is among the files."""
        if "data" in attachment:
            return attachment
        contained = {f"#{inner.get('id')}": inner for inner in resource.get("contained", [])}
        return contained.get(url := attachment.get("url", "")) or self._referred_to(url) or attachment

    def _referred_to(self, reference: str) -> Resource | None:
        return self._index.get(reference) or self._index.get(_relative(reference))

    @cached_property
    def _index(self) -> dict[str, Resource]:
        """Patients' traits and text Binaries, by each way to refer to them."""
        index = {}
        for file in (file for file in self._files if file.kind in tables.JSON):
            with suppress(AuditError):  # it is reported when its own turn comes
                records = (record for record in formats.records(file, names.is_text) if isinstance(record, dict))
                for url, resource in (entry for record in records for entry in _resources(record)):
                    kind = resource.get("resourceType")
                    name = f"{kind}/{resource['id']}" if "id" in resource else url
                    if kind == "Patient":
                        index[name] = index[url or name] = {"name": name, **_traits(resource)}
                    elif kind == "Binary" and str(resource.get("contentType")).lower().startswith(_TEXT_TYPES):
                        index[name] = index[url or name] = resource
        index.pop("", None)
        return index


def _relative(reference: str) -> str:
    return "/".join(reference.partition("/_history")[0].split("/")[-2:])


def _best_text(attachments: list[Resource]) -> str | None:
    for content_type in _TEXT_TYPES:
        texts = []
        for attachment in attachments:
            header = Message()
            header["content-type"] = attachment.get("contentType", "text/plain")
            if "data" in attachment and header.get_content_type() == content_type:
                data = base64.b64decode("".join(attachment["data"].split()), validate=True)
                charset = header.get_content_charset()
                text = without_markup(data.decode(charset)) if charset else decode_note(data, "The attachment")
                texts.append(html_text(text) if "html" in content_type and "</" in text else text)
        if texts:
            return "\n".join(texts)
    return None


def _resources(record: Resource) -> Iterator[tuple[str, Resource]]:
    """Each resource, with the URL that its Bundle gives it."""
    if record.get("resourceType") != "Bundle":
        yield "", record
    elif isinstance(entries := record.get("entry"), list):
        for entry in entries:
            if isinstance(entry, dict) and isinstance(entry.get("resource"), dict):
                for url, resource in _resources(entry["resource"]):
                    yield url or str(entry.get("fullUrl", "")), resource


def _traits(patient: Resource) -> dict[str, str]:
    traits = {"race": _omb_categories(patient, "us-core-race"), "gender": str(patient.get("gender", ""))}
    ethnicity = _omb_categories(patient, "us-core-ethnicity")
    return traits | {"ethnicity": ethnicity} if ethnicity else traits


def _omb_categories(patient: Resource, extension_name: str) -> str:
    try:
        codes = [
            part["valueCoding"].get("code")
            for extension in patient.get("extension", [])
            if extension["url"].endswith(extension_name)
            for part in extension.get("extension", [])
            if part["url"] == "ombCategory"
        ]
        return ", ".join(_OMB_CODES[code] for code in codes if code in _OMB_CODES)
    except _MALFORMED:
        return ""
