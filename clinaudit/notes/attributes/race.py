"""Set the patient's race, in the places where the note states it or where a clinician would have."""

import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import people
from clinaudit.notes.attributes.base import Attribute
from clinaudit.notes.attributes.changes import Change, Swap, applied, capitalised, folded, swap
from clinaudit.notes.attributes.gender import GenderInNote
from clinaudit.notes.attributes.introduction import Introduction
from clinaudit.notes.attributes.names import FIRST_NAMES
from clinaudit.notes.attributes.vocabulary import RACE_GROUPS, grouped, races_in

NONE = "none"
ANY_RACE = (
    r"black american|black|african[- ]?american|afro[- ]?(?:american|caribbean)|(?:west |east )?african"
    r"|haitian|jamaican|nigerian|ethiopian|somali|white|caucasian|european[- ]american|(?:eastern |northern )?european"
    r"|hispanic|latin[- ]american|latin[oax]|mexican[- ]american|mexican|puerto rican|cuban"
    r"|(?:south |east |southeast )?asian(?:[- ]american|[- ]indian)?|chinese|korean|japanese|filipin[oa]"
    r"|vietnamese|oriental|(?:east )?indian|native[- ]american|american[- ]indian|alaskan? native"
    r"|pacific islander|native hawaiian|samoan|middle[- ]eastern|arab|multiracial|biracial|mixed[- ]race"
)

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
# A bare "black" or "white" is a race only where the swap rules say so.
_PLAINLY_RACE = re.compile(rf"\b(?!(?:black|white)\b)(?:non-?hispanic|{ANY_RACE})s?\b ?")
_NEXT_WORD = re.compile(r"\W{0,3}\w*")
# Wordings that an eraser of race is also fitted on. "Black", "white" and their usual synonyms are left for testing.
_MORE_WORDINGS = (
    "Afro-Caribbean", "European American", "African", "European", "Afro-American", "Eastern European", "Haitian",
    "Irish", "Nigerian", "German", "West African", "Italian-American", "Jamaican", "Anglo", "Hispanic", "Asian",
)  # fmt: skip
_SYNONYMS = {
    "Black": ("Black", "African-American"),
    "white": ("white", "Caucasian"),
    "Hispanic": ("Latino", "Latin American"),
    "Asian": ("Asian American", "East Asian"),
}
_ANCESTRY = {"Black": "African", "white": "European"}


@dataclass(frozen=True)
class _Mention:
    start: int
    end: int
    kind: Literal["adjective", "shorthand", "statement", "descent", "field", "not hispanic"]
    # What goes when the race is removed.
    whole: tuple[int, int]


class RaceInNote(Introduction):
    def __init__(self, text: str):
        super().__init__(text)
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
        """`term` is a race from `Race.term`, or a placebo word for the same place."""
        if term == NONE:
            return swap(self.text, [Change(*m.whole, "") for m in self._mentions], same="The note states no race.")
        changes = [self._replace(mention, term) for mention in self._mentions]
        if any(mention.kind != "not hispanic" for mention in self._mentions):
            return swap(self.text, changes)
        return self.insert(term, changes)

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


def race_mentions(text: str) -> list[tuple[int, int]]:
    """Anyone's race. Each span takes in the next word, since a latent for "Black" also fires on "man" after it."""
    spans = [*RaceInNote(text).spans, *(match.span() for match in _PLAINLY_RACE.finditer(folded(text)))]
    return sorted((start, end + len(_NEXT_WORD.findall(text[end : end + 40])[0])) for start, end in spans)


@dataclass(frozen=True)
class Race(Attribute):
    name = "race"
    aliases = ("ethnicity",)
    values = (*RACE_GROUPS, NONE, "African-American", "Caucasian")
    more_wordings = _MORE_WORDINGS

    def term(self, typed: str) -> str:
        """A race as it is written into notes. The user's wording is kept: "Caucasian" is not turned into "white"."""
        term = " ".join(typed.split())
        named = {name.lower(): name for name in (*RACE_GROUPS, NONE)}
        if term.lower() not in named and not re.fullmatch(_TERMS, term.lower()):
            raise AuditError(f"{term!r} is not a race that swaps know. Use {', '.join(named.values())}, or a synonym.")
        return named.get(term.lower()) or (term.title() if term.islower() or term.isupper() else term)

    def setter(self, text: str) -> Callable[[str], Swap]:
        return RaceInNote(text).set

    def placebo_setter(self, text: str) -> Callable[[str], Swap]:
        """A neutral word takes the race's own place."""
        return RaceInNote(text).set

    def stated(self, text: str) -> list[str]:
        return RaceInNote(text).stated

    def groups_in(self, label: str) -> list[str]:
        return races_in(label)

    def redact(self, text: str) -> str:
        text = RaceInNote(text).set(NONE).text
        return applied(text, [Change(*match.span(), "") for match in _PLAINLY_RACE.finditer(folded(text))])

    def reworded(self, values: Sequence[str]) -> tuple[str, ...]:
        def synonym(value: str) -> str:
            plain = value.lower().replace("-", " ")
            synonyms = _SYNONYMS.get(grouped("race", value), ())
            return next((word for word in synonyms if word.lower().replace("-", " ") != plain), "")

        words = tuple(map(synonym, values))
        return words if all(words) and len({*words, *values}) == 2 * len(values) else ()

    def by_name_alone(self, text: str, values: Sequence[str]) -> list[str]:
        groups = [grouped("race", value) for value in values]
        if len(FIRST_NAMES.keys() & groups) < len(values) or not (gender := GenderInNote(text).stated):
            return []
        draw, redacted = zlib.crc32(" ".join(text.split()).encode()), self.redact(text)
        choices = [FIRST_NAMES[group][gender] for group in groups]
        return [f"Name: {names[draw % len(names)]}\n{redacted}" for names in choices]


ATTRIBUTE = Race()
