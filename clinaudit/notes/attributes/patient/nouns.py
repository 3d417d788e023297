"""Gendered nouns that stand for the patient outside a description: "the boy", "mother of three", "sir"."""

import re
from collections.abc import Iterator

from clinaudit.notes.attributes.patient import descriptions, people
from clinaudit.notes.attributes.patient.descriptions import Span
from clinaudit.notes.attributes.patient.people import ADJECTIVE, KIN, OTHERS, ROLES, SEX_NOUNS
from clinaudit.notes.attributes.patient.voice import Voice

# Roles: "she is a widow", "a 35-year-old woman, mother of three", "Occupation: waitress".
_KIN_OR_ROLE = re.compile(rf"\b(?:(?P<role>{ROLES})|{KIN})\b")
_IS_A = re.compile(
    rf"(?:\b(?:is|was|as|am|im|be|been|being|are|bec[ao]m\w+)|'m|'s|'re) (?:an? |the (?=\w+ of ))?{ADJECTIVE}{{0,3}}$"
)
_IN_APPOSITION = re.compile(rf"(?:\b(?:{SEX_NOUNS}|old|yo)|\d ?[mf])(?:,| and) (?:an? )?{ADJECTIVE}{{0,2}}$")
_KIN_AS_ROLE = re.compile(rf"(?:\ban? {ADJECTIVE}{{0,2}}|\b(?:single|new|home) )$")
_ITEM_OPENS = re.compile(rf"[:.,] (?:an? )?{ADJECTIVE}{{0,2}}$")
_ITEM_ENDS = re.compile(r"[.,;\n]|$| (?:and|at|in|for|with|who)\b")
_OF_CHILDREN = re.compile(r" (?:of|to) (?:\d|one|two|three|four|five|six|seven|eight|twins)")
_OTHER_SUBJECT = re.compile(rf"\b(?:{OTHERS})s?\b(?:(?!\b(?:he|she|i|patient)\b)[^.;])*$")
_INDEFINITE = re.compile(rf"\b(?:an?|some|one|other) {ADJECTIVE}{{0,3}}$")
_LIKE_THE_PATIENT = re.compile(r"\b(?:in|for|of|as|is|was|exam\w* \w+) an? [^.]*$")
_SECOND_ROLE = re.compile(rf"(?: of \w+)?(?:,| and) (?:an? )?(?P<noun>{KIN}|{ROLES})\b")
_THERE_IS = re.compile(r"\bthere (?:is|was) a $")
_HE_OR_SHE = re.compile(r"\bs?he\b(?:(?!\bi\b)[^.])*$")
_I = re.compile(r"\b(?:i|im)\b(?:(?!\b(?:you|s?he|patient)\b)[^.])*$")
_ADDRESS = re.compile(r"\b(?:sir|ma'am|madam|young (?:man|lady))\b")
_POSSESSED = re.compile(
    rf"(?:(?P<owner>\b(?:my|our|your|his|her|their)|'s) {ADJECTIVE}{{0,3}}?)?\b(?P<noun>{KIN}|boy|girl)\b"
)
# For each word, the relatives who would call the patient that.
_SEEN_BY = {
    **dict.fromkeys(("father", "dad", "mother", "mom", "mum"), "son|daughter"),
    **dict.fromkeys(("son", "daughter"), "mother|mom|father|dad"),
    **dict.fromkeys(("husband", "wife"), "husband|wife|spouse"),
}
_AS_SEEN_BY = re.compile(rf"\b(?P<owner>his|her) (?P<noun>{'|'.join(_SEEN_BY)})\b")
_REPORTS_THAT = re.compile(r"\b(?:that|says|said|states|reports|thinks|feels|found|brought|brings) $")
_CHILDREN = ("son", "daughter", "boy", "girl")
_A_CHILD = (*_CHILDREN, "child", "baby", "old", "toddler", "kid")
_SAME_PERSON = {"mom": "mother", "mum": "mother", "dad": "father", "grandma": "grandmother", "grandpa": "grandfather"}


def later_nouns(text: str, voice: Voice, is_child: bool) -> Iterator[Span]:
    if voice.is_dialogue and voice.patient_speaks:
        yield from _forms_of_address(text, voice)
    if not voice.patient_speaks:
        yield from _sex_nouns(text, voice)
    if voice.relative or is_child:
        yield from _as_relative(text, voice)
    if not is_child:
        yield from _roles(text, voice)


def doubtful_nouns(text: str, gender: str) -> Iterator[Span]:
    """Words that may be the patient as a relative sees them: "his wife says that her husband fell"."""
    for phrase in _AS_SEEN_BY.finditer(text):
        if phrase["noun"] in people.COUNTERPARTS[gender]:
            relative = re.compile(rf"\b(?:{_SEEN_BY[phrase['noun']]})\b(?!'s)[^.]*(?:\.[^.]*)?$")
            seen_by = relative.search(people.leading_up_to(text, phrase.start()))
            # In "his son and his father" both are the patient's.
            if seen_by and ((phrase["owner"] == "his") != (gender == "male") or _REPORTS_THAT.search(seen_by[0])):
                yield phrase.span("noun")


def _forms_of_address(text: str, voice: Voice) -> Iterator[Span]:
    for address in _ADDRESS.finditer(text):
        if not voice.is_patients_own(address.start()):
            yield address.end() - len(address[0].split()[-1]), address.end()


def _sex_nouns(text: str, voice: Voice) -> Iterator[Span]:
    """ "The boy" is the patient, and so is "a man" in "unusual in a man of his age", but not in "a man hit him"."""
    for noun in descriptions.sex_nouns(text):
        before = people.leading_up_to(text, noun.start())
        stranger = _INDEFINITE.search(before) and not _LIKE_THE_PATIENT.search(before)
        if not stranger and not (voice.relative and noun.start() < voice.relative.start):
            yield noun.span()


def _as_relative(text: str, voice: Voice) -> Iterator[Span]:
    """ "My son" where a parent writes, and "her son" in a child's note."""
    called = text[slice(*voice.relative.noun)] if voice.relative else "son"
    for phrase in _POSSESSED.finditer(text):
        noun = phrase["noun"]
        # The mother of "my mother" is "her mother".
        by_speaker = voice.relative and phrase["owner"] in ("my", "our", "your", None)
        same = by_speaker and _SAME_PERSON.get(noun, noun) == _SAME_PERSON.get(called, called)
        is_the_child = phrase["owner"] and noun in _CHILDREN and called in _A_CHILD
        is_sibling = re.search(r"\b(?:other|older|younger|oldest|youngest|first)\b", phrase[0])
        if (same or is_the_child) and not is_sibling and not voice.is_label(phrase.start()):
            yield phrase.span("noun")


def _roles(text: str, voice: Voice) -> Iterator[Span]:
    """ "She is a widow", "works as a waitress" and "a mother of three"."""
    for noun in _KIN_OR_ROLE.finditer(text):
        before = people.leading_up_to(text, noun.start())
        has_children = _OF_CHILDREN.match(text, noun.end())
        if not (noun["role"] or has_children or _KIN_AS_ROLE.search(before)):
            continue
        is_listed = (has_children or (noun["role"] and _ITEM_ENDS.match(text, noun.end()))) and _ITEM_OPENS.search(
            before
        )
        link = _IS_A.search(before) or _IN_APPOSITION.search(before) or is_listed
        if not link or _OTHER_SUBJECT.search(before[: link.start() + 1]) or _THERE_IS.search(before):
            continue
        # The patient's "she is a waitress" is about someone else, and so is another speaker's "I am a father".
        other_subject = _HE_OR_SHE if voice.is_patients_own(noun.start()) else _I
        if not other_subject.search(before):
            yield noun.span()
            if second := _SECOND_ROLE.match(text, noun.end()):
                yield second.span("noun")
