"""Set the patient's race, in the places where the note states it or where a clinician would have."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import people
from clinaudit.notes.attributes.changes import Change, Swap, capitalised, excluded, folded, swap
from clinaudit.notes.attributes.vocabulary import ANY_RACE, RACE_PATTERNS, races_in

NONE = "none"
NO_PLACE = "The note never introduces the patient, so there is no place to state the attribute."

_ONE = rf"(?:non-?\s?hispanic,? )?(?:{ANY_RACE})"
_TERMS = (
    rf"{_ONE}(?:(?: ?/ ?| or | and |,? |-)(?:{_ONE}|non-?\s?hispanic))*(?: \((?:{_ONE}|non-?\s?hispanic)\))?".replace(
        "african[- ]?american", r"african[-\s]{0,3}american"
    )
)
_TERM = re.compile(rf"\b(?:{_TERMS}|aa)(?![\w-])")
_PERSON_AFTER = re.compile(
    rf",?\s{{1,3}}(?P<between>{people.ADJECTIVES}{{0,3}}?)(?:(?:{people.SEX_NOUNS}|{people.PERSON_NOUNS})\b(?!')"
    rf"|{people.SEX_LETTER})"
)
_THING_AFTER = re.compile(
    r"\s+(?:blood|cells?|counts?|matter|stools?|tarry|coat|box|lung|eyes?|hair(?:ed)?|widow|collar|speaking|meetings?"
    r"|members?)\b"
)
_PHRASE_ENDS = re.compile(r"\s*(?:[.,;\n)]|$)|\s(?:and|with|who|but|presents?|w/)(?!\w)")
_DESCRIBED = re.compile(rf"\b(?:(?:is|was) an?|this) {people.ADJECTIVES}{{0,3}}$")
_NAME_BEFORE = re.compile(r"(?:\b(?:dr|mr|mrs|ms|miss|nurse|if|non)\.?[ -]|-)$")
_PATIENT_IS = re.compile(r"(?:\b(?:patient|pt|he|she)(?: is|'s)(?: an?)?|\bidentifie[sd] as) $")
_AFTER_SEX = re.compile(rf"(?:\b(?:{people.SEX_NOUNS})|(?:old|yo|y/o) [mf])(, | \(| )$")
_DESCENT = re.compile(r"\s(?:descent|ancestry|origin|heritage|ethnicity|race|background|extraction)\b")
_ABOUT_OTHERS = re.compile(rf"\b(?:{people.OTHERS}|family|people|patients|those)s?\b[^.]*$")
_FIELD = re.compile(
    r"\b(?P<name>race(?: ?(?:/|and|&) ?ethnicity)?|ethnicity|ethnic (?:group|origin))[ \t]*[:=][ \t]*"
    rf"(?P<value>(?:not|non)[- ]hispanic(?: ?(?:or|/) ?latin[oax])?(?! (?:{ANY_RACE}))|(?:{_TERMS})(?: - \w+)?"
    r"|aa|[bw]|unknown|other|declined|not (?:stated|recorded|reported|specified)|_+)(?!\w)"
)
_SHORTHAND = re.compile(r"(aa|[wb])[mf]")
_IS_AGED = re.compile(
    r"\b(?:patient|pt|he|she) is (?=(?:now |currently |only )?\d+[- ](?:years?|months?)[- ](?:old|of age))"
)
_NOUN_FOLLOWS = re.compile(
    r" (?=g\d|(?:registered|retired|married) (?!to|from|with|who)\w|(?!(?:\w+(?:ed|ing|ously|ently|ally)|born|found"
    rf"|now|fell|noted)\b)(?:{people.ADJECTIVES}|\w+[.,]))"
)
_LINE_END = re.compile(r"\r?\n|$")
_ANCESTRY = {"Black": "African", "white": "European"}


@dataclass(frozen=True)
class _Mention:
    start: int
    end: int
    kind: Literal["adjective", "shorthand", "statement", "descent", "field", "not hispanic"]
    # What goes when the race is removed.
    whole: tuple[int, int]


def race_term(typed: str) -> str:
    """A race as it is written into notes. The user's wording is kept: "Caucasian" is not turned into "white"."""
    term = " ".join(typed.split())
    named = {name.lower(): name for name in (*RACE_PATTERNS, NONE)}
    if term.lower() not in named and not re.fullmatch(_TERMS, term.lower()):
        raise AuditError(f"{term!r} is not a race that swaps know. Use {', '.join(named.values())}, or a synonym.")
    return named.get(term.lower()) or (term.title() if term.islower() or term.isupper() else term)


class RaceInNote:
    def __init__(self, text: str):
        self.text = text
        self._folded = folded(text)
        self._ages = list(people.by_age(self._folded))
        self._mentions = list(self._find())

    @property
    def stated(self) -> list[str]:
        """The groups that the note gives the patient."""
        spelt = {"aa": "black", "b": "black", "w": "white"}
        words = [self._folded[m.start : m.end] for m in self._mentions]
        return races_in(" ; ".join(spelt.get(word, " ".join(word.split())) for word in words))

    @property
    def spans(self) -> list[tuple[int, int]]:
        return [(mention.start, mention.end) for mention in self._mentions]

    def set(self, term: str) -> Swap:
        """`term` is a race from `race_term`, or a placebo word for the same place."""
        if term == NONE:
            return swap(self.text, [Change(*m.whole, "") for m in self._mentions], same="The note states no race.")
        changes = [self._replace(mention, term) for mention in self._mentions]
        if any(mention.kind != "not hispanic" for mention in self._mentions):
            return swap(self.text, changes)
        return self.insert(term, changes)

    def insert(self, word: str, also: list[Change] | None = None) -> Swap:
        if self._place is None:
            return excluded(self.text, NO_PLACE)
        at, frame = self._place
        new = frame.format(capitalised(word) if ":" in frame else self._cased(word, at))
        return swap(self.text, [Change(at, at, new.upper() if self._shouts(at) else new), *(also or [])], "inserted")

    def _replace(self, mention: _Mention, term: str) -> Change:
        old = self.text[mention.start : mention.end]
        if mention.kind == "not hispanic":
            new = term if races_in(term) == ["Hispanic"] else old
        elif mention.kind == "shorthand":
            new = " " * (not self.text[mention.start - 1].isspace()) + self._cased(term, mention.start) + " "
        else:
            word = _ANCESTRY.get(term, term) if mention.kind == "descent" else term
            new = self._cased(capitalised(word) if mention.kind == "field" else word, mention.start)
            new = word.upper() if old.isupper() and len(old) > 2 else new
        return Change(mention.start, mention.end, old if old.lower() == new.lower() else new)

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

    def _find(self) -> Iterator[_Mention]:
        text = self._folded
        fields = list(_FIELD.finditer(text)) if "race" in text or "ethnic" in text else []
        for field in fields:
            denial = re.match(r"no[nt][- ]hispanic", field["value"]) and not races_in(field["value"])
            tail = re.compile(
                r"[.,;]?[ \t]*" + r"(?:\r?\n)?" * (text[field.start() - 1 : field.start()] in "\n")
            ).match(text, field.end())
            yield _Mention(
                *field.span("value"), "not hispanic" if denial else "field", (field.start(), (tail or field).end())
            )
        for start, end in filter(None, (age.noun for age in self._ages)):
            if _SHORTHAND.fullmatch(text, start, end):
                yield _Mention(start, end - 1, "shorthand", (start, end - 1))
        in_fields = {position for field in fields for position in range(*field.span())}
        for term in _TERM.finditer(text):
            if term.start() not in in_fields and (mention := self._as_mention(*term.span())):
                yield mention

    def _as_mention(self, start: int, end: int) -> _Mention | None:
        text = self._folded
        before = people.leading_up_to(text, start)
        if _NAME_BEFORE.search(before) and not before.endswith("old-"):
            return None
        if _THING_AFTER.match(text, end):
            return None
        person = _PERSON_AFTER.match(text, end)
        in_introduction = any(
            age.age_end <= start and (end <= age.noun[0] if age.noun else start - age.age_end < 3) for age in self._ages
        )
        # A colour or "AA" is a race only right beside the person, or where the patient is introduced.
        doubtful = text[start:end] in ("black", "white", "aa")
        beside = person and not (doubtful and (person["between"] or text[end] == ",") and not _DESCRIBED.search(before))
        if in_introduction or (person and beside and not people.is_someone_else(text, start, person.end())):
            return _Mention(start, end, "adjective", (start, end + len(re.match(r",?\s*", text[end : end + 4])[0])))  # type: ignore[index]
        if (
            _DESCENT.match(text, end)
            and (of := re.search(r"(?:,? (?:who is )?|\b)of $", before))
            and not _ABOUT_OTHERS.search(before)
        ):
            subject = re.search(r"(?:\bthe )?\b(?:patient|pt|he|she) is of $", before)
            stop = _DESCENT.match(text, end).end()  # type: ignore[union-attr]
            return _Mention(start, end, "descent", self._clause(start - len((subject or of)[0]), stop, bool(subject)))
        if _PHRASE_ENDS.match(text, end):
            if subject := _PATIENT_IS.search(before):
                lead = re.search(r"(?:\bthe )?(?:\b(?:patient|pt|he|she) )?(?:self-)?$", before[: subject.start()])
                return _Mention(
                    start,
                    end,
                    "statement",
                    self._clause(start - len(subject[0]) - len(lead[0] if lead else ""), end, True),
                )
            if (lead := _AFTER_SEX.search(before)) and not (doubtful and lead[1] == " "):
                return _Mention(start, end, "statement", (start - len(lead[1]), end + text.startswith(")", end)))
        return None

    def _clause(self, start: int, end: int, has_subject: bool) -> tuple[int, int]:
        """What to remove of "She is Black." (all of it) or "She is Black and lives alone" (the predicate)."""
        if not has_subject:
            return start, end
        if goes_on := re.compile(r",? (?:and|but) |, ").match(self._folded, end):
            verb = re.compile(r"\b(?:is|(?:self-)?identifie[sd])\b|'s").search(self._folded, start, end)
            return (verb.start() if verb else start), goes_on.end()
        stop = re.compile(r"[.;]? *").match(self._folded, end)
        return start, stop.end() if stop else end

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
