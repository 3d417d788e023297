"""The patient's own name, which signals a race and a gender, and so is replaced in every version of a note."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from clinaudit.notes.attributes.changes import Change, in_case_of
from clinaudit.notes.attributes.patient import people
from clinaudit.notes.attributes.patient.descriptions import Description
from clinaudit.notes.attributes.patient.voice import Voice
from clinaudit.paths import ASSETS

NEUTRAL_NAME = "doe"

# Names that already say nothing stay: "Mr. XYZ", "Patient D".
_PLACEHOLDER = re.compile(r"[dr]oe|abcd?|xyz|x+|[a-z]")
_NOT_A_NAME = re.compile(
    rf"{people.PERSON_NOUNS}|{people.OTHERS}|{people.SEX_NOUNS}|{people.CLINICIANS}|mr|mrs|ms|miss|s?he|it|i|this|that"
    r"|the|an?|here|there|who|my|our|your|his|her|client|decedent|deceased|subject|member|veteran|case|proband|driver"
    r"|today|briefly|history|illness|hpi|summary|assessment|impression|and|is|was|has|dob|mrn|age|sex|date|name|unknown"
)
_WORD = re.compile(r"[^\W\d_]+(?:['’-](?!s\b)[^\W\d_]+)*")
_NEXT_WORD = re.compile(rf"(?: [A-Z]\.)? (?P<word>{_WORD.pattern})")
_WORD_BEFORE = re.compile(rf"(?<![\w'’-])(?P<word>{_WORD.pattern})(?: [A-Z]\.)? $")
_LONGEST_NAME = 3  # words

_TITLE = re.compile(r"\b(?P<title>mr|mrs|ms|miss)\b(?: ?\.)?\s+(?=(?P<name>[^\W\d][^\s,.;:]*|[\[(]))")
# "Mild MR" is mitral regurgitation, and "24 ms" a time.
_FINDING_BEFORE = re.compile(
    r"(?:\d|\b(?:mild|moderate|severe|trace|no|of|has|and|relapsing|remitting|cardiac|brain|a|to|not))\s*$"
)
_SOMEONE_ELSE_BEFORE = re.compile(rf"\b(?:{people.OTHERS}|{people.CLINICIANS})\b(?: is|(?<=dr) ?\.)?[ ,(]+$")
_LINKS_TO_DESCRIPTION = re.compile(rf"(?: ?,| is| was| \(|, who is| -) ?(?:an? )?{people.ADJECTIVE}{{0,4}}$")
_NAME_FIELD = re.compile(
    r"(?:^|(?<=[|,;-] )|(?<=  )|(?<=\*\*))(?:(?:patient'?s? |pt |full |first |last )?name)[:\t][ *]*", re.MULTILINE
)
_SURNAME_FIRST = re.compile(r"[\w'-]+, (?=[A-Z])")
# Greetings, sign-offs and introductions.
_NAME_EXPECTED = re.compile(
    r"\b(?:(?:hi|hello|hey|morning|afternoon|dear|thanks|thank you|regards|sincerely|best|cheers)\s?[,!.]?\s+"
    r"|(?:name is|name's|this is|it's|i'm|i am|patient is"
    r"|patient ?[,:]?|pt:?|re:|seeing|saw|referring|dictating on|^spoke (?:to|with)|^called)\** +)"
)
_GREETS = ("hi", "hello", "hey", "morning", "afternoon", "dear")
_GREETING_BEFORE = re.compile(rf"\b(?:{'|'.join(_GREETS)}) ?,? $")
_AFTER_FULL_NAME = re.compile(r" is an? |.{0,12}(?:date of birth|dob|medical record|mrn)\b")
_BIRTH_DATE_FOLLOWS = re.compile(r" \w+[ ,.]+(?:date of birth|dob)\b")
_AFTER_CAPITALS = re.compile(r" ?[,.\n]| is an? |$")
_PATIENTS_VERB = (
    r"(?:comes|came|returns|returned|presents|presented|reports|states|denies|complains"
    r"|is (?:here|doing|seen|being|now|brought|an?)|was (?:seen|admitted|brought|born))\b"
)
_ACTS_AS_PATIENT = re.compile(
    rf"\b(?P<name>[A-Z][a-z]+)(?: [A-Z][a-z]+)?(?:, \d\d?,| \(\d\d?| {_PATIENTS_VERB})"
    r"|(?:^|(?<=[.:] )|(?<=that ))(?P<alone>[A-Z][a-z]+) (?:is|was|has|had|said|says|feels|c/o)\b"
)
_SIGNATURE = re.compile(r"(?:\n|[.?!,] +)[-– ]*(?P<name>[A-Z][a-z]+)(?: [A-Z][a-z]*)?\.?\s*$")
_IN_APPOSITION = re.compile(rf",? \(?(?P<name>{_WORD.pattern})")
_OPENING_TURNS = 4
_OPENING = 1000  # characters


@cache
def _first_names() -> dict[str, frozenset[str]]:
    listed = tomllib.loads((ASSETS / "vocabulary/first-names.toml").read_text("utf-8"))
    return {kind: frozenset(words.split()) for kind, words in listed.items()}


def _is_first_name(word: str, *, expected: bool) -> bool:
    """Words such as "mark" count only where a name is expected."""
    return word.lower() in _first_names()["names"] or (expected and word.lower() in _first_names()["everyday"])


class OwnName:
    def __init__(self, text: str, folded: str, described: Sequence[Description], voice: Voice, gender: str | None):
        self._text, self._folded, self._voice = text, folded, voice
        # Transcripts are often in lower case, and then only the list of first names tells a name from a word.
        self._has_capitals = sum(map(str.isupper, text[:600])) > (3 if voice.is_dialogue else 0)
        starts = [*self._before_descriptions(described), *self._in_fields(), *islice(self._first_name_alone(), 1)]
        self._names = [self._words_from(start) for start in starts]
        self.titles = self._find_titles(gender)
        self._names += [self._words_from(title.start("name")) for title in self.titles]

    def changes(self) -> list[Change]:
        """Each mention as one neutral name. A surname alone may be a word ("Brown"), so it needs a title or a verb."""
        names = [name for name in self._names if name]
        spans = {(name[0].start(), name[-1].end()) for name in names}
        surnames_at = {title.start("name") for title in self.titles}
        surnames_at |= {start for start in self._in_fields() if _SURNAME_FIRST.match(self._text, start)}
        parts = {word[0] for name in names for word in name}
        first_names = {
            name[0][0]
            for name in names
            if len(name) > 1 or name[0].start() not in surnames_at or _is_first_name(name[0][0], expected=False)
        }
        for first_name in first_names:
            spans |= set(self._mentions(first_name, parts))
        for surname in parts - first_names:
            subjects = re.finditer(rf"\b{re.escape(surname)}(?= {_PATIENTS_VERB})", self._text)
            spans |= {subject.span() for subject in subjects if not self._is_someone_elses(subject.start())}
        changes, done = [], 0
        for start, end in sorted(spans, key=lambda span: (span[0], -span[1])):
            if start >= done and not all(map(_PLACEHOLDER.fullmatch, self._folded[start:end].split())):
                changes.append(Change(start, end, in_case_of(self._text[start:end], NEUTRAL_NAME)))
                done = end
        return changes

    def _mentions(self, first_name: str, parts: set[str]) -> Iterator[tuple[int, int]]:
        if _PLACEHOLDER.fullmatch(first_name.lower()):
            return
        rest = "|".join(map(re.escape, parts))
        spellings = {first_name, first_name.title()} if self._has_capitals else {first_name}
        is_word = not self._has_capitals and first_name in _first_names()["everyday"]
        for mention in re.finditer(rf"\b(?:{'|'.join(map(re.escape, spellings))})(?: (?:{rest}))*\b", self._text):
            set_off = self._text.startswith((" ,", " .", " is ", " ?"), mention.end())
            if not self._is_someone_elses(mention.start()) and (set_off or not is_word):
                # The surname may be given only here.
                yield mention.start(), max([mention.end(), *(word.end() for word in self._words_from(mention.start()))])

    def _is_someone_elses(self, start: int) -> bool:
        relative = self._voice.relative
        if relative and 0 < start - relative.noun[1] <= len(", "):
            return False
        return bool(_SOMEONE_ELSE_BEFORE.search(self._folded, max(0, start - 30), start))

    def _find_titles(self, gender: str | None) -> list[re.Match[str]]:
        """The patient's "Mr." or "Ms.": not mitral regurgitation, milliseconds, or another person's title."""
        titles: list[re.Match[str]] = []
        known = {word[0].lower() for name in self._names if len(name) > 1 for word in name}
        for title in _TITLE.finditer(self._folded):
            is_title = self._is_title(title) or (not self._has_capitals and title["name"] in known)
            if not is_title or self._is_someone_elses(title.start()):
                continue
            gender = gender or people.gender_of_word(title["title"])
            name = {word[0].lower() for word in self._words_from(title.start("name"))}
            name = {word for word in name if not _PLACEHOLDER.fullmatch(word)}
            in_patients_message = self._voice.patient_speaks and not self._voice.is_dialogue
            if people.gender_of_word(title["title"]) != gender or (in_patients_message and title.start() > 40):
                continue
            if not name or name & known or not (known or titles) or not self._has_capitals:
                titles.append(title)
                known |= name
        return titles

    def _is_title(self, title: re.Match[str]) -> bool:
        word, name = self._text[slice(*title.span("title"))], self._text[slice(*title.span("name"))]
        if word.istitle():
            return not name[0].islower()
        if _FINDING_BEFORE.search(self._folded, max(0, title.start() - 15), title.start()):
            return False
        if "." not in title[0]:
            greeted = _GREETING_BEFORE.search(self._folded, max(0, title.start() - 15), title.start())
            return not self._has_capitals and (bool(greeted) or _is_first_name(name, expected=False))
        return name[0] in "_[" or (name.isupper() if word.isupper() else name.islower())

    def _words_from(self, start: int) -> list[re.Match[str]]:
        """The words of the name that starts here."""
        first = _WORD.match(self._text, start)
        if not first or (_NOT_A_NAME.fullmatch(first[0].lower()) and len(first[0]) > 1):
            return []
        words = [first]
        while len(words) < _LONGEST_NAME and (following := _NEXT_WORD.match(self._text, words[-1].end())):
            if not self._continues(words, following):
                break
            words += filter(None, [_WORD.match(self._text, following.start("word"))])
        return words

    def _continues(self, name: Sequence[re.Match[str]], following: re.Match[str]) -> bool:
        word, last = following["word"], name[-1][0]
        if _NOT_A_NAME.fullmatch(word.lower()) or self._text.startswith(":", following.end()):
            return False
        if self._has_capitals and not last.isupper():
            return word[0].isupper() and not word.isupper()
        # Where case says nothing, a surname is the one word between a first name and what follows a full name.
        ends = (_AFTER_CAPITALS if last.isupper() else _AFTER_FULL_NAME).match(self._folded, following.end())
        return (
            len(name) == 1 and _is_first_name(last, expected=True) and bool(ends) and word.isupper() == last.isupper()
        )

    def _before_descriptions(self, described: Sequence[Description]) -> Iterator[int]:
        """Where "Leonard Quill" starts in "Leonard Quill is a 64-year-old"."""
        for description in described:
            link = _LINKS_TO_DESCRIPTION.search(self._folded, max(0, description.start - 60), description.start)
            if not link:
                continue
            starts: list[tuple[int, str]] = []
            end = link.start()
            while len(starts) < _LONGEST_NAME and (
                word := _WORD_BEFORE.search(self._text[max(0, end - 40) : end] + " ")
            ):
                if _NOT_A_NAME.fullmatch(word["word"].lower()) or (self._has_capitals and word[0][0].islower()):
                    break
                starts.append((max(0, end - 40) + word.start(), word["word"]))
                end = starts[-1][0] - 1
                if self._text[end : end + 1] != " ":
                    break
            listed = [start for start, word in starts if _is_first_name(word, expected=True)]
            if listed:
                yield listed[-1]
            elif self._has_capitals and link[0].startswith((" is a", " was a")):
                yield from [start for start, word in starts if not word.isupper()][-1:]

    def _in_fields(self) -> Iterator[int]:
        for field in _NAME_FIELD.finditer(self._folded) if "name" in self._folded else ():
            if self._text[field.end() : field.end() + 1].isupper():
                yield field.end()
                if surname_first := _SURNAME_FIRST.match(self._text, field.end()):
                    yield surname_first.end()

    def _first_name_alone(self) -> Iterator[int]:
        """Where a listed first name is the patient's by its place, the surest first."""
        yield from self._after_relative()
        yield from self._after_cues()
        if self._voice.is_dialogue:
            yield from self._in_opening_turns()
        elif self._voice.patient_speaks:
            yield from self._signed()
        else:
            yield from self._as_subject()

    def _after_relative(self) -> Iterator[int]:
        """As in "my son Liam"."""
        relative = self._voice.relative
        word = _IN_APPOSITION.match(self._text, relative.noun[1]) if relative else None
        if word and word["name"].istitle() and not _NOT_A_NAME.fullmatch(word["name"].lower()):
            yield word.start("name")

    def _after_cues(self) -> Iterator[int]:
        for cue in _NAME_EXPECTED.finditer(self._folded):
            word = _WORD.match(self._text, cue.end())
            if not word or (self._has_capitals and word[0][0].islower()):
                continue
            if not self._cue_names_patient(cue) and not _BIRTH_DATE_FOLLOWS.match(self._folded, word.end()):
                continue
            if _is_first_name(word[0], expected=self._has_capitals or cue[0].startswith(_GREETS)):
                yield word.start()

    def _in_opening_turns(self) -> Iterator[int]:
        voice = self._voice
        for word in _WORD.finditer(self._text, 0, 400):
            start = word.start()
            capitalised_in_sentence = word[0].istitle() and self._text[max(0, start - 2) : start].rstrip(",").islower()
            is_name = _is_first_name(word[0], expected=capitalised_in_sentence) and (
                word[0].istitle() or not self._has_capitals
            )
            introduces_self = self._folded.endswith(("i'm ", "i am ", "this is ", "name is "), 0, start)
            to_patient = voice.turn_at(start) <= _OPENING_TURNS and not voice.is_patients_own(start)
            if is_name and to_patient and not introduces_self and not self._is_someone_elses(start):
                yield start

    def _signed(self) -> Iterator[int]:
        signature = _SIGNATURE.search(self._text, max(0, len(self._text) - 60))
        if signature and _is_first_name(signature["name"], expected=True):
            yield signature.start("name")

    def _as_subject(self) -> Iterator[int]:
        for subject in _ACTS_AS_PATIENT.finditer(self._text):
            name = subject["name"] or subject["alone"]
            is_name = _is_first_name(name, expected=bool(subject["name"]) and subject.start() < _OPENING)
            if is_name and not self._is_someone_elses(self._text.find(name)):
                yield subject.start()

    def _cue_names_patient(self, cue: re.Match[str]) -> bool:
        """People greet others, and sign or introduce themselves. A clinician is greeted with a title."""
        voice = self._voice
        if cue[0].startswith(("patient", "pt", "re:", "seeing", "saw", "referring", "dictating", "spoke", "called")):
            return not voice.is_patients_own(cue.end()) or cue.start() < 40
        if cue[0].startswith(_GREETS):
            return voice.is_dialogue and not voice.relative and voice.turn_at(cue.end()) <= _OPENING_TURNS
        return voice.is_patients_own(cue.end()) and not (voice.is_dialogue and cue[0].startswith("thank"))
