"""Phrases that describe a person by age or sex: "54-year-old man", "27M", "a woman in her 60s", "Sex: F"."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clinaudit.notes.attributes.patient import people
from clinaudit.notes.attributes.patient.people import ADJECTIVE, OTHERS, PERSON_NOUNS, ROLES, SEX_LETTER, SEX_NOUNS

Span = tuple[int, int]

_SMALL_NUMBERS = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_NUMBER_WORD = (
    r"(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:[- ](?:one|two|three|four|five|six|seven|eight|nine))?"
    rf"|(?:thir|four|fif|six|seven|eigh|nine)teen|{_SMALL_NUMBERS})"
)
_BLANK = r"_{2,20}|\[\*\*[^\]\n]{0,40}\*\*\]|\(?\b(?:xx+|xyz|abc)\)?"  # that de-identification leaves
NUMBER = rf"(?:\d[\d./]{{0,4}}(?:[- ]1/2)?\+?|{_BLANK}|\b{_NUMBER_WORD})"
_NUMBER_BEFORE = re.compile(rf"{NUMBER}(?:[- ]and[- ]a[- ]half)?[- ]{{0,3}}$")
# "54-year-old", "54 y/o", "6 mo old". The unit is found first, since numbers are everywhere.
_UNIT = re.compile(
    r"(?<![a-z])(?:(?P<span>year|yr|month|mo|week|wk|day|hour|minute)s?\.?[- ]{0,3}(?:old|of age(?=,? (?:fe)?male))\b"
    r"|y[/.-] ?o\.?|yo|y\.? old\b|(?P<short>y|yrs?|years?|mo?|m/o)(?=[ /](?:[mf]|male|female|man|woman)\b))"
    r"(?:(?=(?:aa|[wb])?[mf]\b)|(?![a-z]))"
)
_NOUN_AFTER_AGE = re.compile(
    rf"[,/-]?\s{{0,3}}{ADJECTIVE}{{0,6}}?\(?(?P<noun>(?:{SEX_NOUNS}|{ROLES})\b|(?:aa|[wb]|[rl]h)?{SEX_LETTER}"
    rf"|(?:{PERSON_NOUNS})\b(?!\s(?:{SEX_NOUNS})\b)|(?P<other>(?:{OTHERS})s?\b))"
)
_NOUN_BEFORE_AGE = re.compile(rf"\b(?P<noun>{SEX_NOUNS}|(?<![\w'/°])[mf])(?:, | \(| - | |, aged? | who is )$")
_INTRODUCES = re.compile(
    r"(?:\b(?:is|was|'s|am|'m|im) (?:now )?an?|\bin an?|, an?|\bthis|\b(?:my|our)|(?:^|[.:\n]\s*)(?:an?)?) ?"
    rf"(?:(?!that |one |\w+ship,){ADJECTIVE}){{0,3}}$"
)

# "27M", "29 Male" and "F/23". Temperatures, catheter sizes, metres and ICD codes look the same.
_AGE_AND_LETTER = re.compile(
    r"(?<![\w./°+-])(?P<age>\d{1,3}|___)(?:[ /]|, (?=(?:fe)?male))?(?:(?:black|white|asian|hispanic) )?"
    r"(?P<noun>(?:aa|[wb])?[mf]|male|female)(?=[,;:)\]]|\.(?!\d)|\s*$|\s*[\n(|-]|/\d|"
    r" (?:with|w/|who|h/o|hx|s/p|c/o|p/w|present|pmh|admit|here|bib|and|pod|g\d|pt|patient|from|for|seen|in |on |i\b"
    r"|\d|[a-z]+(?:ed|ing|s)\b)"
    r"|(?<=\d\d[mf]) (?!ago|walk|later|cath|foley|sheath|tube|drain|history|follow|f/u)[a-z])"
)
_LETTER_AND_AGE = re.compile(r"(?:^|[(\[]|\bi'?m |\bi am )(?P<noun>[mf])[ /,]{0,2}(?P<age>\d\d)\b(?!\.\d)")
_OPENS_PHRASE = re.compile(
    r"(?:^|[\n(\[|]|[.,;:!?-] |\b(?:an?|is|am|i'?m|this|pt|patient|hi|hello) "
    r"|\b(?:called|paged|consulted) (?:for|re|about) )[ \t]*$"
)
_MEASURED_BEFORE = re.compile(
    r"\b(?:t|tm|tc|temp\w*|tmax|fever\w*|febrile|vitals?|vs|foley|cath\w*|sheath|tube|drain|size|access|distance"
    r"|walk\w*|height|ht)\b[^.\n]{0,12}$"
)
_BLANK_PERSON = re.compile(r"\bis an? (?P<age>___)(?= (?:with|w/|who)(?!\w))")

# A sex with no age in front: "is a pleasant gentleman", "a girl aged 11".
_SEX_NOUN = re.compile(rf"\b(?:{SEX_NOUNS})\b")
_DESCRIBES = re.compile(
    r"(?:\b(?:is|was|'s|am|'m|im|you're|you are|you as|reveals?|revealed|shows|showed|that of|demonstrate[sd]) an? "
    r"|(?:^|[.,] )as an? |\bthis |^\s*(?:an? )?(?:[\d,.]+[ -]k?g (?:\([^)]*\) )?)?"
    r"|\b(?:he|she|patient|pt|i) (?:is|am) |\bi'?m |\b(?:general|gen|appearance|exam|examination|indications?|history"
    rf"|procedure|surgery|hpi|demographics|patient|pt): +(?:an? )?){ADJECTIVE}{{0,7}}$"
    r"|\b(?:appearing|nourished|developed|pleasant|elderly|obese|aged),? $"
)
_AGE_AFTER = re.compile(
    rf",? \(?(?:aged? (?P<age>{NUMBER})|in (?:his|her|my) (?:early |mid[- ]?|late )?(?:\d0'?s|\w+ties)"
    r"|(?P<bare>\d{1,3})(?=[,.)\n]| years?| yrs?|$))"
)
# Not "male:" in a form, or "female review of systems".
_NOUN_PHRASE_ENDS = re.compile(rf"\s*(?:[.,;\n]|$)|\s(?:{PERSON_NOUNS}|\w+(?:ed|ing|s)|born|and)\b|\s(?!{ADJECTIVE})")
_GENERIC_BEFORE = re.compile(rf"(?:\b(?:{SEX_NOUNS})(?: or | and |/)|\b(?:any|every|each|all|if a|when a|oh) |\))$")
_GENERIC_AFTER = re.compile(rf"(?: or | and |/)(?:{SEX_NOUNS})\b| population| scout")
_THING_AFTER = re.compile(r" (?:sex\w*|gender|reproductive|anatomy|condoms?|factor|family|relatives|staff|\w+ers)\b")
_NEWBORN = re.compile(r" (?:infant|baby|newborn|neonate|child)")

INFANT = re.compile(r"\b(?:infant|baby|newborn|neonate|toddler)\b")
SEX_FIELD = re.compile(
    r"\b(?:sex|gender)(?:[ \t*]*[:=|\t-][\s*]*| (?=[mf]\b))(?P<noun>male|female|man|woman|[mf])\b(?!/)"
)


@dataclass(frozen=True, order=True)
class Description:
    start: int
    end: int  # of the age, or of the noun where no age comes before it
    noun: Span | None
    years: float | None = None
    someone_else: bool = False


def by_age(text: str) -> list[Description]:
    """Everyone who is described with an age, in order."""
    written_out = list(_written_out(text))
    taken = {description.start for description in written_out}
    ages = {description.years for description in written_out if description.noun and not description.someone_else}
    abbreviated = []
    for description in _abbreviated(text):
        # Once the patient's age is known, only that number is an age: "16 F" is then a catheter.
        if description.start not in taken and (not ages or description.years in ages or description.someone_else):
            abbreviated.append(description)
            ages |= set() if description.someone_else else {description.years}
    return sorted([*written_out, *abbreviated], key=lambda description: description.start)


def near(described: Sequence[Description], position: int) -> Sequence[Description]:
    """The last description before a position, and the next one."""
    after = bisect_right(described, position, key=lambda description: description.start)
    return described[max(0, after - 1) : after + 1]


def _written_out(text: str) -> Iterator[Description]:
    for unit in _UNIT.finditer(text):
        if not (number := _NUMBER_BEFORE.search(text, max(0, unit.start() - 50), unit.start())):
            continue
        start, end, period = number.start(), unit.end(), (unit["span"] or unit["short"] or "y")[:2]
        years = _years(number[0]) if period[0] == "y" else 0
        if head := _NOUN_AFTER_AGE.match(text, end):
            # "A 34-year-old mother of two" is the patient.
            is_patient = text.startswith(" of ", head.end()) or people.introduces_patient(
                people.leading_up_to(text, start)
            )
            relative = head["other"] and not is_patient
            other = bool(relative) or people.is_someone_else(text, start, head.end())
            yield Description(start, end, head.span("noun"), years, someone_else=other)
        elif noun := _NOUN_BEFORE_AGE.search(text, max(0, start - 25), start):
            other = people.is_someone_else(text, noun.start(), end)
            yield Description(noun.start(), end, noun.span("noun"), years, someone_else=other)
        # With no noun, days and weeks are more often the age of a wound than of a person.
        elif period in ("we", "wk", "da", "ho", "mi") or text.endswith("and ", 0, start):
            continue
        elif _INTRODUCES.search(people.leading_up_to(text, start)):
            yield Description(start, end, None, years, someone_else=people.is_someone_else(text, start, end))


def _abbreviated(text: str) -> Iterator[Description]:
    for short in sorted([*_AGE_AND_LETTER.finditer(text), *_LETTER_AND_AGE.finditer(text)], key=re.Match.start):
        start = min(short.start("age"), short.start("noun"))
        before, years = text[max(0, start - 30) : start], _years(short["age"])
        temperature = (years or 0) > 94 and not before.endswith(("is a ", "\n")) and start > 0
        if _OPENS_PHRASE.search(before) and not temperature and not _MEASURED_BEFORE.search(before):
            other = people.is_someone_else(text, start, short.end())
            yield Description(start, short.end("age"), short.span("noun"), years, someone_else=other)
    for blank in _BLANK_PERSON.finditer(text):
        yield Description(*blank.span("age"), noun=None)


def _years(number: str) -> float | None:
    if digits := re.match(r"\d+", number):
        return int(digits[0])
    small = _SMALL_NUMBERS.split("|")
    word = re.split("[- ]", number)[0]
    return small.index(word) + 1 if word in small else None


def sex_nouns(text: str) -> Iterator[re.Match[str]]:
    """Every "man", "female" or "lady" that is not plainly someone else, or nobody in particular."""
    for noun in _SEX_NOUN.finditer(text):
        # In a delivery note the patient is the mother.
        newborn = _NEWBORN.match(text, noun.end()) and "placenta" in text
        generic = _GENERIC_AFTER.match(text, noun.end()) or _GENERIC_BEFORE.search(
            text, max(0, noun.start() - 20), noun.start()
        )
        describes_a_thing = noun[0].endswith("male") and _THING_AFTER.match(text, noun.end())
        if not (newborn or generic or describes_a_thing or people.is_someone_else(text, *noun.span())):
            yield noun


def by_sex(text: str) -> Iterator[Description]:
    """The patient with no age in front: "is a pleasant gentleman", "well-developed male", "a girl aged 11"."""
    for noun in sex_nouns(text):
        age = _AGE_AFTER.match(text, noun.end())
        if age or (
            _NOUN_PHRASE_ENDS.match(text, noun.end()) and _DESCRIBES.search(people.leading_up_to(text, noun.start()))
        ):
            yield Description(*noun.span(), noun.span(), _years(age["age"] or age["bare"] or "") if age else None)
