"""Put a descriptive word where a note introduces its patient, or on an opening line where it never does."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from clinaudit.notes.attributes.changes import Change, Swap, capitalised
from clinaudit.notes.attributes.patient import people
from clinaudit.notes.attributes.patient.note import ParsedNote

OPENING_LINE = "The patient is {}.\n"

_IS_AGED = re.compile(
    r"\b(?:patient|pt|he|she) is (?=(?:now |currently |only )?\d+[- ](?:years?|months?)[- ](?:old|of age))"
)
_NOUN_FOLLOWS = re.compile(
    r" (?=g\d|(?:registered|retired|married) (?!to|from|with|who)\w|(?!(?:\w+(?:ed|ing|ously|ently|ally)|born|found"
    rf"|now|fell|noted|and)\b)(?:{people.ADJECTIVE}|\w+[.,]))"
)
_HANDEDNESS = re.compile(r"\b(?:(?:right|left)[- ]hand(?:ed|[- ]dominant)|ambidextrous)\b")
_PART_OF_NOUN = re.compile(r"\b(?:baby|infant|newborn|little|sales|police) $")


@dataclass(frozen=True)
class _Place:
    at: int
    frame: str  # the text that goes in, with {} for the word


class Introduction:
    def __init__(self, note: ParsedNote):
        self._note = note

    @property
    def has_place(self) -> bool:
        return self._place is not None

    def insert(self, word: str, also: Iterable[Change] = ()) -> Swap:
        if restated := self.restate(word, also):
            return restated
        if self._place is None:
            return self.prefix(word, also)
        at = self._place.at
        new = self._place.frame.format(self.cased(word, at))
        return self._note.swap([Change(at, at, new.upper() if self._shouts(at) else new), *also], "inserted")

    def restate(self, word: str, also: Iterable[Change] = ()) -> Swap | None:
        """A placebo for handedness replaces the note's own, which it would otherwise contradict."""
        stated = list(_HANDEDNESS.finditer(self._note.folded)) if _HANDEDNESS.fullmatch(word) else []
        changes = [Change(*old.span(), self.cased(word, old.start())) for old in stated]
        return self._note.swap([*changes, *also]) if changes else None

    def prefix(self, word: str, also: Iterable[Change] = ()) -> Swap:
        return self._note.swap([Change(0, 0, OPENING_LINE.format(word)), *also], "prefixed")

    def cased(self, word: str, at: int) -> str:
        """The word in capitals among capitals, and capitalised where it opens a sentence."""
        if self._shouts(at):
            return word.upper()
        text = self._note.text
        before = text[max(0, at - 3) : at].rstrip(" \t")
        opens_sentence = not before or before[-1] in ".:\n"
        return capitalised(word) if opens_sentence and text[at : at + 2].istitle() else word

    def _shouts(self, at: int) -> bool:
        nearby = self._note.text[max(0, at - 25) : at + 25]
        return nearby.isupper() and sum(map(str.isalpha, nearby)) > 12

    @cached_property
    def _place(self) -> _Place | None:
        text = self._note.folded
        if first := next(iter(self._note.by_age), None):
            if first.noun:
                return self._before_noun(first.noun[0])
            return _Place(first.end, " {}" if _NOUN_FOLLOWS.match(text, first.end) else " {} patient")
        if aged := _IS_AGED.search(text):
            return _Place(aged.end(), "{} and ")
        return next((self._before_noun(description.start) for description in self._note.by_sex), None)

    def _before_noun(self, at: int) -> _Place:
        text = self._note.folded
        if part := _PART_OF_NOUN.search(text, max(0, at - 8), at):
            at = part.start()
        joined = text[at - 1 : at].isalnum() or text[at - 1 : at] in (".", "_")  # as in "54M"
        return _Place(at, " {} " if joined else "{} ")
