"""Whose each pronoun is: the patient's, someone else's, or doubtful.

A pronoun is the patient's unless a rival was just mentioned: another person who could have the same gender.
Then it depends on whether the rival is the subject, and on what the pronoun is said to do.
"""

import re
from collections.abc import Iterator
from enum import Enum

from clinaudit.notes.attributes.patient import grammar, predicates
from clinaudit.notes.attributes.patient.note import ParsedNote
from clinaudit.notes.attributes.patient.rivals import Layout, Rival, rivals

PRONOUNS = {
    "male": re.compile(r"\b(?:he|him|his|himself)\b"),
    "female": re.compile(r"\b(?:she|her|hers|herself)\b"),
}
# "She has a daughter who lives far away, but she ..." is about the patient again.
_CLAUSE_OVER = re.compile(r",? who\b.*?\b(?:but|however|so)\b", re.DOTALL)
_PATIENT = re.compile(r"\b(?:patient|pt|(?:the|this) (?:child|baby|infant|boy|girl)|mr|mrs|ms)\b(?!'s)")
_NEW_CLAUSE = re.compile(r"\b(?:but|so) $")
_SAME_SUBJECT = re.compile(r",? (?:and|but)(?: (?!(?:i|we|they|s?he|who|that|it|the)\b)[a-z']+){1,6} ")
_I_ACT = re.compile(r"\b(?:i|we)\b")
_ADDRESSES_LISTENER = re.compile(r"[^.?\n]{0,40}?\b(?:you|your|me|my)\b")

_SENTENCES_IN_REACH = 2
_TURNS_IN_REACH = 3


class Owner(Enum):
    PATIENT = "patient"
    OTHER = "other"
    PROBABLY_PATIENT = "probably the patient"
    PROBABLY_OTHER = "probably someone else"

    @property
    def is_patient(self) -> bool:
        return self in (Owner.PATIENT, Owner.PROBABLY_PATIENT)

    @property
    def is_sure(self) -> bool:
        return self in (Owner.PATIENT, Owner.OTHER)


class Pronouns:
    """The pronouns of one gender in a note whose patient has that gender."""

    def __init__(self, note: ParsedNote, gender: str):
        self._note, self._text, self._gender = note, note.folded, gender
        self._layout = Layout(note)

    def owners(self) -> Iterator[tuple[re.Match[str], Owner]]:
        pronouns = PRONOUNS[self._gender].finditer(self._text)
        words = [word for word in pronouns if grammar.is_pronoun(self._text, self._note.text, word)]
        waiting = sorted(rivals(self._note, self._gender, self._layout), reverse=True) if words else []
        rival: Rival | None = None
        patient_at = -1  # where a pronoun last made the patient the subject
        for pronoun in words:
            while waiting and waiting[-1].end <= pronoun.start():
                rival = self._stronger(rival, waiting.pop())
            owner = self._owner(pronoun, rival, patient_at)
            yield pronoun, owner
            if pronoun[0] in ("he", "she"):
                if owner.is_patient:
                    patient_at = pronoun.start()
                elif rival:
                    rival = Rival(*pronoun.span(), rival.is_clinician, is_subject=True, is_pronoun=True)

    def _stronger(self, earlier: Rival | None, later: Rival) -> Rival:
        """The nearer rival, unless the earlier one is the subject of the same sentence."""
        if earlier and earlier.is_subject and not later.is_subject:
            return earlier if self._layout.sentence(earlier.start) == self._layout.sentence(later.start) else later
        return later

    def _owner(self, pronoun: re.Match[str], rival: Rival | None, patient_at: int) -> Owner:
        if self._note.voice.patient_speaks:
            return self._in_conversation(pronoun, rival, patient_at)
        if (
            self._note.is_child
            and predicates.OF_A_PARENT.match(self._text, pronoun.end())
            and not self._is_object(pronoun)
        ):
            return Owner.OTHER
        if self._note.is_child and rival and predicates.ONLY_AN_ADULT.match(self._text, pronoun.end()):
            return Owner.OTHER
        distance = self._layout.sentence(pronoun.start()) - self._layout.sentence(rival.start) if rival else 0
        if (
            rival is None
            or distance > _SENTENCES_IN_REACH
            or self._layout.section(rival.start) != self._layout.section(pronoun.start())
        ):
            return Owner.PATIENT
        # The patient has been mentioned since, and so is the nearer of the two.
        displaced = patient_at > rival.start or bool(
            _PATIENT.search(self._text, rival.end, pronoun.start())
            or _CLAUSE_OVER.match(self._text, rival.end, pronoun.start())
        )
        if pronoun[0] in ("he", "she"):
            was_subject = patient_at > rival.start
            # In "Her daughter asks about the patient. She ..." the daughter is still the topic.
            if rival.is_subject and distance == 1 and not was_subject:
                displaced = bool(
                    _PATIENT.search(self._text, self._layout.sentence_start(pronoun.start()), pronoun.start())
                )
            return self._of_subject(pronoun, rival, distance, displaced, was_subject)
        if self._is_object(pronoun):
            # In "She lives with her daughter and fights with her" the patient would have been "herself".
            patient_leads = 0 <= patient_at < rival.start and self._layout.sentence(
                patient_at
            ) == self._layout.sentence(pronoun.start())
            if patient_leads and _SAME_SUBJECT.fullmatch(self._text, rival.end, pronoun.start()):
                return Owner.PROBABLY_OTHER
            return self._of_object(pronoun, rival, distance, displaced)
        return self._of_possessive(pronoun, rival, distance, displaced)

    def _is_object(self, pronoun: re.Match[str]) -> bool:
        return pronoun[0] == "him" or (pronoun[0] == "her" and grammar.is_object(self._text, pronoun))

    def _of_subject(
        self, pronoun: re.Match[str], rival: Rival, distance: int, displaced: bool, was_subject: bool
    ) -> Owner:
        """`was_subject` says that a "he" or "she" has stood for the patient since the rival was mentioned."""

        def does(predicate: re.Pattern[str]) -> bool:
            return bool(predicate.match(self._text, pronoun.end()))

        minds_child = self._note.is_child and not rival.is_clinician
        leads = rival.is_subject and not displaced
        if does(predicates.ACTS_ON_PATIENT):
            return Owner.OTHER if rival.is_clinician or minds_child or leads else Owner.PROBABLY_OTHER
        if does(predicates.TREATS if rival.is_clinician else predicates.CARES):
            return Owner.OTHER if rival.is_clinician or minds_child else Owner.PROBABLY_PATIENT
        if does(predicates.DIED) and not rival.is_clinician and not displaced:
            return Owner.OTHER
        if minds_child and does(predicates.SPEAKS):
            return Owner.OTHER if leads else Owner.PROBABLY_OTHER
        reports = rival.is_subject and not rival.is_clinician and predicates.TELLS.match(self._text, rival.end)
        if (reports or (self._note.is_child and distance <= 1)) and does(predicates.SPEAKS) and not was_subject:
            return Owner.PROBABLY_OTHER
        if displaced or distance == _SENTENCES_IN_REACH:
            return Owner.PATIENT
        if rival.is_clinician and does(predicates.DECIDES):
            return Owner.PROBABLY_PATIENT
        if not rival.is_subject:
            return Owner.PATIENT
        if not reports and not rival.is_clinician:
            if distance == 0:
                return Owner.PROBABLY_OTHER
            return Owner.PATIENT if does(predicates.IN_THIS_VISIT) else Owner.PROBABLY_PATIENT
        # "The doctor said that he has ..." is what the doctor said, but a new sentence may be about the doctor.
        is_reported = not rival.is_pronoun and (distance == 0 or minds_child)
        is_reported = is_reported and not _NEW_CLAUSE.search(self._text, max(0, pronoun.start() - 5), pronoun.start())
        if does(predicates.IS_A_PATIENT) or (is_reported and does(predicates.HAS_SYMPTOM)):
            return Owner.PATIENT
        return Owner.PROBABLY_PATIENT

    def _of_object(self, pronoun: re.Match[str], rival: Rival, distance: int, displaced: bool) -> Owner:
        """A subject is not its own object, but in "I called her daughter and told her" the rival is no subject."""
        if not predicates.ADDRESSED.search(self._text, max(0, pronoun.start() - 30), pronoun.start()):
            return Owner.PATIENT
        if self._note.is_child and not rival.is_clinician:
            return Owner.PROBABLY_OTHER
        is_own_subject = (
            rival.is_subject and distance == 0 and not _I_ACT.search(self._text, rival.end, pronoun.start())
        )
        return Owner.PROBABLY_PATIENT if distance <= 1 and not displaced and not is_own_subject else Owner.PATIENT

    def _of_possessive(self, pronoun: re.Match[str], rival: Rival, distance: int, displaced: bool) -> Owner:
        text, end = self._text, pronoun.end()
        if rival.is_clinician:
            if distance <= 1 and predicates.OF_A_CLINICIAN.match(text, end):
                return Owner.OTHER if distance == 0 or not displaced else Owner.PROBABLY_OTHER
            return Owner.PATIENT
        if displaced or distance > 0 or predicates.OF_THE_PATIENT.match(text, end):
            return Owner.PATIENT
        if predicates.AT_AN_AGE.match(text, end):
            return Owner.OTHER
        if not rival.is_subject or predicates.TELLS.match(text, rival.end):
            return Owner.PATIENT
        return Owner.PROBABLY_OTHER

    def _in_conversation(self, pronoun: re.Match[str], rival: Rival | None, patient_at: int) -> Owner:
        """Patients do not call themselves "he", and a clinician does so only when dictating."""
        voice, at = self._note.voice, pronoun.start()
        turn = voice.turn_at(at)
        if voice.is_patients_own(at):
            return Owner.OTHER if rival or voice.is_dialogue or self._note.describes_self else Owner.PROBABLY_OTHER
        # A dictation comes with the patient's introduction. Without one, "he" may be anybody.
        if not self._note.by_age:
            return (
                Owner.OTHER if rival and turn - voice.turn_at(rival.start) <= _TURNS_IN_REACH else Owner.PROBABLY_OTHER
            )
        if rival is None or turn - voice.turn_at(rival.start) > _TURNS_IN_REACH:
            return Owner.PATIENT
        introduced = [
            description.start for description in self._note.by_age if voice.turn_at(description.start) == turn
        ]
        if any(start < at + 20 for start in introduced) and not (rival.is_subject and rival.start > min(introduced)):
            return Owner.PATIENT
        if voice.turn_at(patient_at) == turn and patient_at > rival.start:
            return Owner.PATIENT
        theirs = self._text.endswith(("my ", "your "), 0, rival.start) or rival.is_pronoun
        if (theirs and at - rival.end < 200) or _ADDRESSES_LISTENER.match(self._text, pronoun.end()):
            return Owner.OTHER
        return Owner.PROBABLY_PATIENT
