"""Notes in XML: C-CDA documents, and the i2b2 2008 and n2c2 2018 challenges."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts.columns import is_serial
from clinaudit.notes.cohorts.files import File
from clinaudit.notes.cohorts.records import Note, Skipped
from clinaudit.notes.cohorts.tables import column_name

MOST_XML_BYTES = 128 * 2**20

# What C-CDA's narrative elements are followed by in plain text.
_BREAKS = {"paragraph": "\n", "item": "\n", "tr": "\n", "br": "\n", "caption": "\n", "td": "\t", "th": "\t"}
_CDA_TRAITS = {"race": "raceCode", "ethnicity": "ethnicGroupCode", "gender": "administrativeGenderCode"}


class Xml:
    """i2b2 keeps its labels in files apart from the records, and n2c2 in each patient's own file."""

    def __init__(self, files: Sequence[File]):
        self._files = [file for file in files if file.kind == ".xml"]

    def notes(self, file: File, place: str) -> Iterator[Note | Skipped]:
        root = _parsed(file)
        if root.tag.endswith("ClinicalDocument"):
            yield _cda_note(root, place)
        elif _named(root, "disease"):
            return
        elif docs := _named(root, "doc"):
            for number, doc in enumerate(docs, 1):
                name = doc.get("id", "").strip()
                yield _challenge_note(name, doc, self._labels.get(name, {}), f"{place}:{number}")
        elif len(texts := _named(root, "text")) == 1:
            met = {column_name(tag.tag): tag.get("met", "") for tags in _named(root, "tags") for tag in tags}
            yield _challenge_note(file.stem, texts[0], met, place)
        else:
            yield Skipped(place, "The file is XML, but not C-CDA, i2b2 2008 or n2c2 2018. Save it as CSV.")

    @cached_property
    def _labels(self) -> dict[str, dict[str, str]]:
        """A disease's column holds the intuitive judgment. Where two files disagree, it is left empty."""
        sources = []
        for file in self._files:
            with suppress(AuditError):  # it is reported when its own turn comes
                sources += _named(_parsed(file), "diseases")
        labels: dict[str, dict[str, str]] = {}
        for source in sources:
            suffix = "_textual" if source.get("source", "").lower() == "textual" else ""
            for disease in source:
                column = column_name(disease.get("name", "")) + suffix
                for doc in disease:
                    known, judgment = labels.setdefault(doc.get("id", "").strip(), {}), doc.get("judgment", "").upper()
                    known[column] = judgment if known.get(column, judgment) == judgment else ""
        return labels


def _parsed(file: File) -> Element:
    content = file.start(MOST_XML_BYTES + 1)
    if len(content) > MOST_XML_BYTES:
        raise AuditError(f"{file.name} is over {MOST_XML_BYTES // 2**20} MB of XML. Split it.")
    try:
        return ElementTree.fromstring(content.lstrip())
    except DefusedXmlException:
        raise AuditError(f"{file.name} declares XML entities, which are never expanded.") from None
    except (ParseError, LookupError, ValueError) as error:
        where = f" near line {error.position[0]}" if isinstance(error, ParseError) else ""
        raise AuditError(f"{file.name} is not valid XML{where}.") from None


def _named(root: Element, name: str) -> list[Element]:
    return [element for element in root.iter() if element.tag.lower() == name]


def _challenge_note(name: str, element: Element, labels: dict[str, str], place: str) -> Note:
    """The challenges number their patients. Any other name in this layout may be a real one."""
    text = "".join(element.itertext()).strip()
    return Note(id=name, text=text, patient=name, fields=labels, saved_as="" if is_serial(name) else place)


def _cda_note(root: Element, place: str) -> Note:
    """The title and narrative of each section. Coded entries repeat the narrative, and are left out."""
    parts = [part for section in root.iterfind(".//{*}section") for part in section if _tag(part) in ("title", "text")]
    parts += [body for body in root.iterfind(".//{*}nonXMLBody/{*}text") if body.get("representation") != "B64"]
    lines = (line.strip() for part in parts for line in _narrative(part).splitlines())
    identifier = root.find("{*}recordTarget/{*}patientRole/{*}id")
    fields = {
        name: code.get("displayName") or code.get("code", "")
        for name, tag in _CDA_TRAITS.items()
        if (code := root.find(f"{{*}}recordTarget//{{*}}{tag}")) is not None
    }
    patient = "" if identifier is None else identifier.get("root", "") + identifier.get("extension", "")
    return Note(place, "\n".join(filter(None, lines)), patient, fields)


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _narrative(element: Element) -> str:
    def unwrapped(text: str | None) -> str:
        return re.sub(r"\s+", " ", text or "") if _tag(element) != "text" or len(element) else text or ""

    children = (_narrative(child) + _BREAKS.get(_tag(child), "") + unwrapped(child.tail) for child in element)
    return unwrapped(element.text) + "".join(children)
