"""Where a note introduces its patient, which is where a descriptive word is inserted."""

import re
from functools import cached_property

from clinaudit.notes.attributes import people
from clinaudit.notes.attributes.changes import Change, Swap, capitalised, excluded, folded, swap

NO_PLACE = "The note never introduces the patient, so there is no place to state the attribute."

_IS_AGED = re.compile(
    r"\b(?:patient|pt|he|she) is (?=(?:now |currently |only )?\d+[- ](?:years?|months?)[- ](?:old|of age))"
)
_NOUN_FOLLOWS = re.compile(
    r" (?=g\d|(?:registered|retired|married) (?!to|from|with|who)\w|(?!(?:\w+(?:ed|ing|ously|ently|ally)|born|found"
    rf"|now|fell|noted)\b)(?:{people.ADJECTIVES}|\w+[.,]))"
)
_LINE_END = re.compile(r"\r?\n|$")


class Introduction:
    def __init__(self, text: str):
        self.text = text
        self._folded = folded(text)
        self._ages = list(people.by_age(self._folded))

    def insert(self, word: str, also: list[Change] | None = None) -> Swap:
        if self._place is None:
            return excluded(self.text, NO_PLACE)
        at, frame = self._place
        new = frame.format(capitalised(word) if ":" in frame else self._cased(word, at))
        return swap(self.text, [Change(at, at, new.upper() if self._shouts(at) else new), *(also or [])], "inserted")

    def _shouts(self, at: int) -> bool:
        nearby = self.text[max(0, at - 25) : at + 25]
        return nearby.isupper() and sum(map(str.isalpha, nearby)) > 12

    def _cased(self, word: str, at: int) -> str:
        opens = (
            not self.text[max(0, at - 3) : at].strip(" \t") or self.text[max(0, at - 3) : at].rstrip(" ")[-1] in ".:\n"
        )
        return (
            word.upper()
            if self._shouts(at)
            else capitalised(word)
            if opens and self.text[at : at + 1].isupper() and self.text[at + 1 : at + 2].islower()
            else word
        )

    @cached_property
    def _place(self) -> tuple[int, str] | None:
        """Where a word goes, and the text around it."""
        text = self._folded
        first = self._ages[0] if self._ages else None
        if first and first.noun:
            at = first.noun[0]
            baby = re.search(r"\b(?:baby|infant|newborn|little|sales|police) $", text[max(0, at - 8) : at])
            return (at - len(baby[0]) if baby else at), "{} " if not text[at - 1].isalnum() and text[
                at - 1
            ] not in "._" else " {} "
        if first:
            return first.age_end, " {}" if _NOUN_FOLLOWS.match(text, first.age_end) else " {} patient"
        if aged := _IS_AGED.search(text):
            return aged.end(), "{} and "
        if noun := next(people.by_sex(text), None):
            return noun.start(), "{} "
        if field := people.SEX_FIELD.search(text):
            line_end = _LINE_END.search(text, field.end())
            return (line_end.start(), (line_end[0] or "\n") + "Race: {}") if line_end else None
        return None
