"""Words for people, and whether a phrase is about the patient or someone else."""

import re
from collections.abc import Iterator

OTHER_GENDER = {"male": "female", "female": "male"}

# Each pair is male/female. A word in two pairs becomes its counterpart in the first.
_SEXES = "man/woman male/female gentleman/lady boy/girl guy/woman gentleman/gentlewoman guy/gal dude/woman chap/lady"
_KIN = (
    "father/mother dad/mom dad/mum daddy/mommy son/daughter brother/sister husband/wife uncle/aunt nephew/niece "
    "boyfriend/girlfriend bf/gf fiance/fiancee grandfather/grandmother grandpa/grandma granddad/granny "
    "grandson/granddaughter stepfather/stepmother stepdad/stepmom stepson/stepdaughter stepbrother/stepsister "
    "godfather/godmother"
)
_JOBS = "air camera clergy congress delivery door dairy infantry line milk spokes trades work"
_ROLES = (
    "widower/widow waiter/waitress househusband/housewife businessman/businesswoman salesman/saleswoman "
    "policeman/policewoman fireman/firewoman fisherman/fisherwoman postman/postwoman mailman/mailwoman "
    "handyman/handywoman repairman/repairwoman foreman/forewoman serviceman/servicewoman sportsman/sportswoman "
    "chairman/chairwoman craftsman/craftswoman schoolboy/schoolgirl actor/actress steward/stewardess "
    "tailor/seamstress barman/barmaid monk/nun " + " ".join(f"{job}man/{job}woman" for job in _JOBS.split())
)
_ADDRESSES = "mr/ms mr/mrs mr/miss sir/ma'am sir/madam"
_PAIRS: list[tuple[str, str]] = re.findall(r"(\S+)/(\S+)", f"{_SEXES} {_KIN} {_ROLES} {_ADDRESSES} m/f")
# For each gender, its words and what each becomes in the other gender.
COUNTERPARTS = {
    "male": dict(reversed(_PAIRS)),
    "female": {female: male for male, female in reversed(_PAIRS)},
}


def _any_of(pairs: str, gender: str | None = None) -> str:
    words = {word for word in re.split("[ /]", pairs) if gender is None or word in COUNTERPARTS[gender]}
    return "|".join(sorted(words, key=lambda word: (-len(word), word)))


SEX_NOUNS, KIN, ROLES = _any_of(_SEXES), _any_of(_KIN), _any_of(_ROLES)
SEX_NOUNS_OF = {gender: _any_of(_SEXES, gender) for gender in OTHER_GENDER}
KIN_OF = {gender: _any_of(_KIN, gender) for gender in OTHER_GENDER}
FEMININE_ORIGIN = re.compile(r"\b(?:latin|filipin|chican)a\b")
SEX_LETTER = r"[mf](?![\w/'-])"
PERSON_NOUNS = r"patient|pt|child|infant|baby|newborn|neonate|toddler|adolescent|teenager|individual|person|adult"
COMPANIONS = (
    r"partner|spouse|friend|cousin|sibling|twin|parent|donor|roommate|neighbou?r|caregiver|caretaker|carer|guardian"
    r"|interpreter|chaperone|co-?worker|colleague|classmate|relative|fetus|teacher|coach|boss|babysitter"
)
OTHERS = f"{KIN}|{COMPANIONS}"
CLINICIANS = (
    r"dr|doctor|doc|physician|surgeon|nurse|pcp|gp|provider|practitioner|resident|attending|intern|therapist"
    r"|dentist|pharmacist|specialist|counsell?or|chiropractor|midwife|worker|visitor|paramedic|medic|aide|assistant"
    r"|examiner|researcher|investigator|scientist|consultant|registrar|physio|np|rn|[a-z]{2,}(?:ologist|iatrist|ician)"
)

# Words that end a run of adjectives.
_STOP = (
    r"with|without|who|whose|whom|which|that|is|was|has|had|have|and (?:his|her|the|a|i|my)|presents?|presented"
    r"|presenting|comes?|came|in|on|of|for|to|at|from|by|the|an?|his|her|my|he|she|here|seen|status|s/p|w/|h/o|c/o|p/w"
    r"|admitted|referred|returns?|complain\w*|reports?|brought|underwent|develops|(?<!well )developed|sustained|i|we"
    r"|since|after|as"
)
# One word that may stand between an article and its noun, with the space after it.
ADJECTIVE = rf"(?:(?!(?:{_STOP})(?![\w-]))[a-z0-9][\w/'-]{{0,30}},?\s{{1,3}})"

# "Her son is a ...", "was bitten by a ...", "his 12-year-old ...".
_OTHER_BEFORE = re.compile(
    rf"(?:\b(?:{OTHERS})s?(?:,|:| is| was| \(|, who is| who is| -)|\b(?:has|have|had|with|to|by|from|delivered|dating"
    rf"|met|delivery of|birth of|include[sd]?)) ?(?:an?|one|another) {ADJECTIVE}{{0,7}}$"
    rf"|\b(?:his|her|their|my|our|your|patient's|another|delivered|viable|live-?born) {ADJECTIVE}{{0,3}}\(?$"
    rf"|\b(?:{OTHERS})(?: \(|,? (?:who )?is )$"
)
_PATIENT_IS_A = re.compile(
    rf"(?:^\s*an? |(?:^[a-z]+(?: [a-z]+)? is|\b(?:he|she|this|patient|pt|i)(?: is| am|'s|'m)"
    rf"|, \d\d?,(?: is)?) an? {ADJECTIVE}{{0,2}})$"
)
_PRESENTED_AS = re.compile(r"\b(?:(?:consistent|compatible|presented|dealing) with|we have) an? [^.]*$")
# "Female partner", "male pattern", "male nurse".
_OTHER_AFTER = re.compile(
    rf" (?:{OTHERS}|pattern|genital\w*|external|phallus|breast|exam\w*|physical|hormones?|nurse|physician|doctor"
    r"|organs?)s?\b(?! of)"
)
_HARD_WRAP = re.compile(r"(?<=[a-z,])[ \t\r]*\n[ \t]*(?=[a-z0-9]|$)| {2,}")
_SENTENCE_END = re.compile(
    r"[.!?](?<!\bdr\.)(?<!\bmr\.)(?<!\bms\.)(?<!\bmrs\.)(?<!\by\.o\.)(?=\s|$|,)|\n[ \t\r]*\n|\n(?=[^\n:]{1,30}:|\[)"
)

_LOOK_BACK = 110
_LONGEST_SENTENCE = 1500


def gender_of_word(word: str) -> str | None:
    return next((gender for gender, words in COUNTERPARTS.items() if word in words), None)


def leading_up_to(text: str, position: int) -> str:
    """The words just before a position, with hard line wraps undone. A "~" marks where they were cut."""
    words = text[max(0, position - _LOOK_BACK) : position]
    return _HARD_WRAP.sub(" ", words if position <= _LOOK_BACK else "~" + words)


def introduces_patient(before: str) -> bool:
    """Whether the phrase after these words is the patient, even if it is "a 39-year-old teacher" or "mother"."""
    return bool(_PATIENT_IS_A.search(before)) and not _OTHER_BEFORE.search(before)


def is_someone_else(text: str, start: int, end: int) -> bool:
    """Whether the noun phrase around text[start:end] is a relative, a donor or another bystander."""
    before = leading_up_to(text, start)
    if _OTHER_AFTER.match(text, end) and not introduces_patient(before):
        return True
    return bool(_OTHER_BEFORE.search(before)) and not _PRESENTED_AS.search(before)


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
