"""Who is speaking: a clinician about the patient, the patient, a relative, or several people in turns."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from clinaudit.notes.attributes.patient.descriptions import NUMBER, Description, Span
from clinaudit.notes.attributes.patient.people import ADJECTIVE, KIN, SEX_NOUNS

_PATIENT_LABELS = ("patient", "pt", "p", "caller", "client")
_CLINICIAN_LABEL = r"doctor|dr\.?(?: \w+)?|d|physician|clinician|provider|nurse|rn|gp|md|therapist|pharmacist"
_TURN = re.compile(
    rf"^[ \t]*\[?(?:(?P<clinician>{_CLINICIAN_LABEL})|(?P<patient>{'|'.join(_PATIENT_LABELS)})"
    rf"|(?:patient_)?guest\w*|parent|caregiver|{KIN})[\]:]",
    re.MULTILINE,
)
_CONVERSATION = re.compile(r"\?|\b(?:you|your|my|i'm)\b")

# A message is in the first person, and never speaks of "the patient".
_NARRATED = re.compile(r"\b(?:(?:the|this) patient\b(?! portal| is \S+\.\n)|pt\b(?! message| portal)|presents\b)")
_ABOUT_MYSELF = re.compile(
    r"\bmy (?!impression|exam|opinion|office|clinic|care|plan|assessment|note|review|recommend|patient|service|read)"
    r"|\bi(?:'ve| have) (?:an?|had|been|no)\b|\bi (?:feel|take|keep|get|got|woke|can't)\b|\b(?:should|can|do) i\b"
    r"|\bi(?:'?m| am) (?:an? )?\d|\b(?:i|me) \(|\bour (?:\d[^.]{0,25})?(?:son|daughter|baby|toddler|boy|girl)\b"
)
_I_AM = re.compile(rf"(?:\b(?:i'?m|i am|as) (?:an? )?{ADJECTIVE}{{0,3}}|\b(?:i|me),? \(?)$")

# Someone may speak for the patient: "my 4 year old son", "brings in her daughter".
_RELATIVE = (
    rf"(?P<noun>{KIN}|{SEX_NOUNS}|child|kid|baby(?! boy| girl)|toddler|partner|friend"
    r"|(?:old|yo)(?=[.,]| (?:has|is|was)\b))"
)
_MY_RELATIVE = re.compile(rf"\b(?:my|our|your) (?P<before>{ADJECTIVE}{{0,5}}?[\w-]*?)\b{_RELATIVE}\b(?!-)")
_BROUGHT_IN = re.compile(
    rf"\b(?:(?:brings?|brought)(?: in)?|(?:call|ask|writ)\w+ (?:about|regarding|re)) (?:his|her|their) "
    rf"{ADJECTIVE}{{0,5}}?\b{_RELATIVE}\b"
)
_AGE_FOLLOWS = re.compile(
    rf"(?:,? \w+)?(?:,? \(?[mf]?(?:aged? )?|,? (?:who )?(?:is|just turned) (?:an? )?){NUMBER}(?!\d| times)"
)
_ON_BEHALF = re.compile(
    r"\b(?:(?:asking|writing|calling|posting|messaging|question|worried|concerned|is|it's) (?:for|about)|behalf of"
    r"|brings|regarding) $"
)
_COMMENTS = re.compile(r" (?:says?|said|thinks?|thought|told|tells|noticed|wants|made|and i)\b")
_FIRST_SENTENCES = 200  # characters


@dataclass(frozen=True)
class Relative:
    """A patient who is spoken of as someone's relative: "my 4 year old son"."""

    start: int
    noun: Span
    sure: bool  # "My mother had a stroke" may open a question about her, or about the writer


class Voice:
    def __init__(self, text: str, described: Sequence[Description]):
        self._text = text
        turns = list(_TURN.finditer(text))
        # A note's "Mother:" and "Physician:" headings are no conversation.
        has_both = any(turn["clinician"] for turn in turns) and not all(turn["clinician"] for turn in turns)
        self.is_dialogue = has_both and (
            len(turns) > 2 * len({turn[0] for turn in turns})
            or bool(_CONVERSATION.search(text, turns[0].start(), turns[0].start() + 600))
        )
        self._turns = turns if self.is_dialogue else []
        self._turn_starts = [turn.start() for turn in self._turns]
        is_message = not self.is_dialogue and not _NARRATED.search(text) and bool(_ABOUT_MYSELF.search(text))
        patient_has_turns = any(turn["patient"] for turn in self._turns)
        self.relative = self._brought_in()
        if not self.relative and (is_message or (self.is_dialogue and not patient_has_turns)):
            self.relative = self._spoken_for([person for person in described if not person.someone_else])
        self.patient_speaks = not self.relative and (is_message or patient_has_turns)

    def turn_at(self, position: int) -> int:
        """The number of the turn, from 1. It is 0 before the first turn, and where there are no turns."""
        return bisect_right(self._turn_starts, position)

    def is_label(self, position: int) -> bool:
        """Whether the word at this position only says whose turn it is."""
        turn = self.turn_at(position)
        return turn > 0 and position < self._turns[turn - 1].end()

    def is_patients_own(self, position: int) -> bool:
        """Whether the patient says or writes the word at this position."""
        if not self.is_dialogue:
            return self.patient_speaks
        turn = self.turn_at(position)
        return turn > 0 and bool(self._turns[turn - 1]["patient"])

    def describes_speaker(self, description: Description) -> bool:
        return bool(_I_AM.search(self._text, max(0, description.start - 60), description.start))

    def _brought_in(self) -> Relative | None:
        child = _BROUGHT_IN.search(self._text, 0, _FIRST_SENTENCES)
        if not child or "." in self._text[: child.start()]:
            return None
        return Relative(start=child.start(), noun=child.span("noun"), sure=True)

    def _spoken_for(self, described: Sequence[Description]) -> Relative | None:
        text = self._text
        for relative in _MY_RELATIVE.finditer(text):
            start = relative.start()
            on_behalf = bool(_ON_BEHALF.search(text, max(0, start - 25), start))
            has_age = bool(re.search(NUMBER, relative["before"]) or _AGE_FOLLOWS.match(text, relative.end()))
            writer_described = any(person.start < start or self.describes_speaker(person) for person in described)
            opens = start < _FIRST_SENTENCES and not re.search(r"\b(?:i|my|me)\b.*[.?!]", text[:start])
            # With no turns by the patient, the visit is about whoever is asked after first.
            is_asked_after = self.is_dialogue and (self.turn_at(start) == 1 or relative["noun"] in ("son", "daughter"))
            if on_behalf or is_asked_after or (has_age and opens and not writer_described):
                return Relative(start=start, noun=relative.span("noun"), sure=True)
            is_subject = re.search(r"(?:^|[.,:!]|\band)\s*$", text[max(0, start - 6) : start])
            comments = _COMMENTS.match(text, relative.end())
            if is_subject and not comments and (has_age or (opens and not described)):
                return Relative(start=start, noun=relative.span("noun"), sure=self.is_dialogue)
        return None
