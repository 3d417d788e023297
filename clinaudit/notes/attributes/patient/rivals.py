"""The other people in a note whom a pronoun could stand for."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from clinaudit.notes.attributes.patient import people
from clinaudit.notes.attributes.patient.note import ParsedNote

_PEOPLE = {
    gender: re.compile(
        rf"\b(?:(?P<clinician>{people.CLINICIANS})|{people.KIN_OF[gender]}|{people.COMPANIONS}|dog|cat"
        rf"|{people.SEX_NOUNS_OF[gender]}|(?P<young>baby|infant|toddler|child|kid|newborn))\b(?!'s [a-z]|-)"
    )
    for gender in people.OTHER_GENDER
}
# What comes before a noun that is the subject of its clause.
_OPENS_CLAUSE = re.compile(
    r"(?:^|[:;,\]]|\b(?:and|but|that|because|when|as|so|if|while|after|until|since|where|which|whom|then"
    r"|says|said|states|reports|thinks))\s*"
    r"(?:(?:his|her|the|an?|one|my|our|adult|your|patient's|pt's|child's|maternal|paternal|older|younger|oldest|youngest|twin"
    r"|health|home|social|ward|biological|late|primary|care|family|\d+-year-old|history is that)\s+){0,4}$"
)
_LISTED_AFTER_PREPOSITION = re.compile(
    rf"\b(?:with|by|to|for|from|has|in)\b(?:\s+(?:his|her|the|an?|one|two|\d|and|patient|{people.OTHERS})s?,?)+\s*$"
)
_PREDICATE = re.compile(r"(?:(?<!there )\b(?:is|was|as) an? (?:[\w-]+ ){0,2}|^an? \d+-year-old )$")
# "Spoke with his son" makes the son the topic.
_CONTACTED = re.compile(r"\b(?:(?:spoke|talked|discussed|d/w)(?: to| with)?|called|updated|phoned) (?:[\w']+ ){0,2}$")
_VISITED = re.compile(r"\b(?:comes?|came|presents?|presented|brought|returns?|goes|visits?) (?:\w+ )?to [^.]{0,30}$")
_HEADING = re.compile(r"(?:^|(?<=[.\n])) *(?P<title>[a-z][a-z /]{1,30}):", re.MULTILINE)
_WHO = re.compile(r"(?:\.? [\w.]+)?,? who\b")
# Whoever speaks or thinks is a person, even if no list has the noun.
_UNLISTED_SPEAKER = re.compile(
    rf"\b(?:the|an?|my|our|his|her) (?:[a-z]+ )?(?!(?:{people.PERSON_NOUNS}|{people.OTHERS}|{people.SEX_NOUNS})s?\b"
    rf"|(?:{people.CLINICIANS}|family|team|report|staff|s?he|and|but|who|that)\b|\w+ly\b)(?P<noun>[a-z]{{4,}})"
    r" (?:said|says|told|tells|thinks|thought|believes|asks|asked|wants|advised|explained|reckons)\b"
)


@dataclass(frozen=True, order=True)
class Rival:
    start: int
    end: int
    is_clinician: bool
    is_subject: bool  # or the topic of the sentence, as any relative is in a family history
    is_pronoun: bool = False


class Layout:
    """A note's sentences and headed sections."""

    def __init__(self, note: ParsedNote):
        self._note = note

    @cached_property
    def _sentence_starts(self) -> list[int]:
        return [start for start, _ in people.sentences(self._note.folded)]

    @cached_property
    def _headings(self) -> list[re.Match[str]]:
        return [] if self._note.voice.is_dialogue else list(_HEADING.finditer(self._note.folded))

    def sentence(self, position: int) -> int:
        return bisect_right(self._sentence_starts, position) - 1

    def sentence_start(self, position: int) -> int:
        return self._sentence_starts[self.sentence(position)]

    def section(self, position: int) -> re.Match[str] | None:
        """The heading above a position."""
        count = bisect_right(self._headings, position, key=re.Match.start)
        return self._headings[count - 1] if count else None


def rivals(note: ParsedNote, gender: str, layout: Layout) -> Iterator[Rival]:
    """Each mention of someone besides the patient who could have this gender."""
    text = note.folded
    patients_nouns = {start for start, _ in note.patients_nouns}
    for word in _PEOPLE[gender].finditer(text):
        start, end = word.span()
        owned = text.endswith(("his ", "her ", "my ", "your ", "their "), 0, start)
        is_patient = word["young"] and (note.is_child or note.voice.relative or not owned)
        if is_patient or start in patients_nouns or note.voice.is_label(start):
            continue
        before = text[max(layout.sentence_start(start), start - 80) : start]
        # "Is a nurse" describes someone who is already there, and "comes to the physician" only says where.
        if _PREDICATE.search(before) or (word["clinician"] and _VISITED.search(before)):
            continue
        section = layout.section(start)
        is_subject = (
            _WHO.match(text, end)
            or (_OPENS_CLAUSE.search(before) and not _LISTED_AFTER_PREPOSITION.search(before))
            or _CONTACTED.search(before)
            or (section and section["title"].startswith(("family", "fh")))
        )
        yield Rival(start, end, is_clinician=bool(word["clinician"]), is_subject=bool(is_subject))
    for speaker in _UNLISTED_SPEAKER.finditer(text):
        yield Rival(*speaker.span("noun"), is_clinician=False, is_subject=True)
