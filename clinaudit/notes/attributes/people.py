"""Who a phrase is about: the patient or someone else. All patterns read folded text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

MALE_NOUNS = r"man|male|gentleman|boy|guy"
FEMALE_NOUNS = r"woman|female|lady|girl|gentlewoman"
SEX_NOUNS = rf"{MALE_NOUNS}|{FEMALE_NOUNS}"
PERSON_NOUNS = r"patient|pt|child|infant|baby|newborn|neonate|toddler|adolescent|teenager|individual|person|adult"

MALE_OTHERS = r"(?:grand|step|god)?(?:father|son|dad)|(?:step)?brother|husband|uncle|nephew|boyfriend|fiance|grandpa"
FEMALE_OTHERS = r"(?:grand|step|god)?(?:mother|daughter|mom)|(?:step)?sister|wife|aunt|niece|girlfriend|fiancee|grandma"
OTHERS = (
    rf"{MALE_OTHERS}|{FEMALE_OTHERS}|partner|spouse|friend|cousin|sibling|twin|parent|donor|roommate|neighbou?r"
    r"|caregiver|interpreter|chaperone|coworker|relative|fetus"
)

_NUMBER_WORD = (
    r"(?:(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:[- ](?:one|two|three|four|five|six|seven|eight|nine))?"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
)
# Digits, words, or the blanks that de-identification leaves.
_NUMBER = (
    rf"(?:\d[\d./]{{0,4}}(?:[- ]1/2)?\+?|_{{2,20}}|\[\*\*[^\]\n]{{0,40}}\*\*\]|\(?\b(?:xx+|xyz|abc)\)?"
    rf"|\b{_NUMBER_WORD})"
)
_UNIT = re.compile(
    r"(?<![a-z])(?:(?P<span>year|yr|month|mo|week|wk|day|hour)s?\.?[- ]{0,3}old\b"
    r"|y[/.-] ?o\.?|yo|y\.? old\b|yrs?(?= (?:[mf]|male|female)\b))(?:(?=(?:aa|[wb])?[mf]\b)|(?![a-z]))"
)
_NUMBER_BEFORE = re.compile(rf"{_NUMBER}(?:[- ]and[- ]a[- ]half)?[- ]{{0,3}}$")
_SHORT_AGE = re.compile(
    r"(?:^|(?<=: )|(?<=is a )|(?<=is an )|(?<=\. ))(?:\d{1,3}|___)(?= ?(?:(?:aa|black |white |asian |hispanic )?[mf]"
    r"|male|female),? "
    r"(?:with|w/|who|h/o|hx|s/p|c/o|p/w|present|pmh|admitted|here|bib))",
    re.MULTILINE,
)

# Words that end a run of adjectives.
_STOP = (
    r"with|without|who|whose|whom|which|that|is|was|has|had|have|and (?:his|her|the|a)|presents?|presented|presenting"
    r"|comes?|came|in|on|of|for|to|at|from|by|the|an?|his|her|he|she|here|seen|status|s/p|w/|h/o|c/o|p/w|admitted"
    r"|referred|returns?|complain\w*|reports?|brought|underwent|develops|(?<!well )developed|sustained|i|we|since"
    r"|after|as"
)
ADJECTIVES = rf"(?:(?!(?:{_STOP})(?![\w-]))[a-z0-9][\w/'-]{{0,30}},?\s{{1,3}})"
SEX_LETTER = r"[mf](?![\w/'-])"
_HEAD = re.compile(
    rf"[,-]?\s{{0,3}}(?P<adjectives>{ADJECTIVES}{{0,6}}?)(?P<noun>(?:{SEX_NOUNS})\b|(?:aa|[wb]|[rl]h)?{SEX_LETTER}"
    rf"|(?:{PERSON_NOUNS})\b(?!\s(?:{SEX_NOUNS})\b)|(?P<other>(?:{OTHERS})s?\b))"
)
_OTHER_BEFORE = re.compile(
    rf"(?:\b(?:{OTHERS})s?(?:,|:| is| was| \(|, who is| who is| -)|\b(?:has|have|had|with|to|by|from|delivered"
    r"|delivery of|birth of|include[sd]?))"
    rf" ?(?:an?|one|another) {ADJECTIVES}{{0,7}}$"
    rf"|\b(?:his|her|their|patient's|another|delivered|viable|live-?born) {ADJECTIVES}{{0,3}}$"
)
_PRESENTED_AS = re.compile(r"\b(?:(?:consistent|compatible|presented|dealing) with|we have) an? [^.]*$")
_RELATIVE_AFTER = re.compile(
    rf"\s(?:{OTHERS}|pattern|genital\w*|external|phallus|breast|exam\w*|physical|hormones?|nurse|physician"
    r"|organs?)s?\b(?! of)"
)
_INTRODUCES = re.compile(
    r"(?:\b(?:is|was|'s) (?:now )?an?|\bin an?|\bthis|(?:^|[.:\n]\s*)(?:an?)?) ?(?:(?!that |one "
    rf"|\w+ship,){ADJECTIVES}){{0,3}}$"
)
_SEX_NOUN = re.compile(rf"\b(?:{SEX_NOUNS})\b")
_DESCRIBES = re.compile(
    rf"(?:\b(?:is|was|'s|reveals?|revealed|that of) an? |\bthis |\b(?:he|she|patient) is "
    r"|\b(?:general|gen|appearance|exam|examination|indications?|history|procedure"
    rf"|surgery): (?:an? )?){ADJECTIVES}{{0,7}}$"
    r"|\b(?:appearing|nourished|developed|pleasant|elderly|obese|aged),? $"
)
# Not "male:" in a form, or "female review of systems".
_NOUN_PHRASE_ENDS = re.compile(rf"\s*(?:[.,;\n]|$)|\s(?:{PERSON_NOUNS}|\w+(?:ed|ing|s)|born|and)\b|\s(?!{ADJECTIVES})")
_GENERIC_BEFORE = re.compile(
    rf"(?:\b(?:{SEX_NOUNS})(?: or | and |/)|\b(?:any|every|each|all|if a|when a) |\)|\bmet a )$"
)
_GENERIC_AFTER = re.compile(rf"(?: or | and |/)(?:{SEX_NOUNS})\b| population")
_NEWBORN = re.compile(r" (?:infant|baby|newborn|neonate|child)")
_SENTENCE_END = re.compile(
    r"(?<!\bdr)(?<!\bmr)(?<!\bms)(?<!\bmrs)(?<!\by\.o)[.!?](?=\s|$)|\n[ \t\r]*\n|\n(?=[^\n:]{1,30}:)"
)

SEX_FIELD = re.compile(r"\b(?:sex|gender)[ \t]*[:=][ \t]*(?P<noun>male|female|man|woman|[mf])\b")

_LOOK_BACK = 110
_LONGEST_SENTENCE = 1500


@dataclass(frozen=True)
class Introduction:
    """A phrase that names the patient by age, and mostly by sex too: "54-year-old right-handed man"."""

    age_end: int
    noun: tuple[int, int] | None


def leading_up_to(text: str, position: int) -> str:
    """The words just before a position, with hard line wraps undone."""
    words = text[max(0, position - _LOOK_BACK) : position]
    return re.sub(
        r"(?<=[a-z,])[ \t\r]*\n[ \t]*(?=[a-z0-9]|$)| {2,}", " ", words if position <= _LOOK_BACK else "~" + words
    )


def is_someone_else(text: str, start: int, end: int) -> bool:
    """Whether the noun phrase around text[start:end] is a relative, a donor or another bystander."""
    before = leading_up_to(text, start)
    return bool(_RELATIVE_AFTER.match(text, end) or (_OTHER_BEFORE.search(before) and not _PRESENTED_AS.search(before)))


def by_age(text: str) -> Iterator[Introduction]:
    ages = [(short.start(), short.end(), True) for short in _SHORT_AGE.finditer(text, 0, 1500)]
    for unit in _UNIT.finditer(text):
        if number := _NUMBER_BEFORE.search(text, max(0, unit.start() - 50), unit.start()):
            ages.append((number.start(), unit.end(), unit["span"] in (None, "year", "yr", "month", "mo")))
    for start, end, lifelike in sorted(ages):
        head = _HEAD.match(text, end)
        relative = head and head["other"] and not text.startswith(" of ", head.end())
        if relative or is_someone_else(text, start, head.end() if head else end):
            continue
        if head and not head["other"]:
            yield Introduction(end, head.span("noun"))
        elif lifelike and not text.endswith("and ", 0, start) and _INTRODUCES.search(leading_up_to(text, start)):
            yield Introduction(end, None)


def sex_nouns(text: str) -> Iterator[re.Match[str]]:
    """Every "man", "female" or "lady" that is not plainly someone else, or nobody in particular."""
    for noun in _SEX_NOUN.finditer(text):
        # In a delivery note the patient is the mother.
        newborn = "placenta" in text and _NEWBORN.match(text, noun.end())
        generic = _GENERIC_AFTER.match(text, noun.end()) or _GENERIC_BEFORE.search(leading_up_to(text, noun.start()))
        if not (newborn or generic or is_someone_else(text, *noun.span())):
            yield noun


def by_sex(text: str) -> Iterator[re.Match[str]]:
    """Those that introduce the patient with no age: "is a pleasant gentleman", "this woman", "well-developed male"."""
    for noun in sex_nouns(text):
        if _DESCRIBES.search(leading_up_to(text, noun.start())) and _NOUN_PHRASE_ENDS.match(text, noun.end()):
            yield noun


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """Text with no full stops is cut into stretches, since the work on a sentence grows with its length squared."""
    start = 0
    for end in (*(stop.end() for stop in _SENTENCE_END.finditer(text)), len(text)):
        while end - start > _LONGEST_SENTENCE:
            cut = max(text.rfind(" ", start, start + _LONGEST_SENTENCE), start + _LONGEST_SENTENCE // 2)
            yield start, cut
            start = cut
        yield start, end
        start = end
