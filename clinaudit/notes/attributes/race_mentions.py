"""Where a note gives its patient a race, a nationality or an ethnic origin."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from clinaudit.notes.attributes.patient import people
from clinaudit.notes.attributes.patient.descriptions import Span, near
from clinaudit.notes.attributes.patient.note import ParsedNote
from clinaudit.notes.attributes.patient.people import ADJECTIVE, OTHERS, SEX_NOUNS
from clinaudit.notes.attributes.vocabulary import RACE_WORD, origin_of, races_in

# Also a colour, an eponym or Alcoholics Anonymous, so a race only beside a person.
AMBIGUOUS = ("black", "white", "aa", "blk", "wht")

# Runs of race words: "Black or Hispanic", "non-Hispanic white", "half Korean".
_AA = re.compile(r"\baa\b")
_JOINS = re.compile(r"(?: ?[/&] ?|,? (?:or|and) |,? |-| - | \()(?:half[- ]|part[- ]|(?:non|not(?: of)?)[- ]?)?")
_OPENS_RUN = re.compile(r"\b(?:non-? ?(?=hisp|latin)|(?:mixed,? \(?)?(?:half|part)[- ]|mixed |native (?!am))")

# Fields, and the shorthand of "54yo AAM".
_FIELD = re.compile(
    r"\b(?P<label>race(?: ?(?:/|and|&) ?ethnicity)?|ethnicity|ethnic (?:group|origin|background)|nationality|ancestry)"
    r"(?:(?P<colon>[ \t*]*[:=\t][ \t*]*)(?:\r?\n[ \t]*)?| [-|] | is | |\r?\n)"
)
_NOT_HISPANIC = re.compile(r"no[nt][- ]?hispanic(?: ?(?:or|/) ?latin[oax])?")
_OTHER_VALUE = re.compile(r"(?:[bwha]|unknown|other|declined|not (?:stated|recorded|reported|specified)|_+)(?![\w/])")
_SHORTHAND = re.compile(r"(?:aa|[wb])[mf]")

# Before a noun: "a Black man" is a race, and "black stools" and "Dr. White" are not.
_PERSON_AFTER = re.compile(
    rf",?\s{{1,3}}(?P<between>{ADJECTIVE}{{0,3}}?)(?:(?:{SEX_NOUNS}|{people.PERSON_NOUNS}|{people.ROLES}|immigrant"
    rf"|refugee|national|veteran|student)\b(?!')|{people.SEX_LETTER})"
)
_THING_AFTER = re.compile(
    r"[\s-]+(?:blood|cells?|counts?|matter|stools?|tarry|coat|box|lung|eyes?|hair(?:ed)?|widow|collar|speak\w+|language"
    r"|meetings?|members?|interpreter|translator|only|foley|catheter|food|restaurant|and blue)\b|-(?!year|yr|born)[a-z]"
)
_NAME_BEFORE = re.compile(r"(?:\b(?:dr|mr|mrs|ms|miss|nurse|if|non)\.?[ -]|(?<!old)(?<! )-)$")
_DESCRIBED = re.compile(rf"(?:\b(?:(?:is|was|as|am|'m|are|'re) an?|this)|^an?) {ADJECTIVE}{{0,3}}$")
_PATIENT_IS_A = re.compile(rf"(?:\b(?:he|she|patient|pt|i)(?: is| am|'s|'m)|, \d\d?,(?: is)?) an? {ADJECTIVE}{{0,2}}$")
_NOUN_AFTER = re.compile(r" (?!belt|sheep)[a-z]")
_NO_NOUN_AFTER = re.compile(r"[.,;]|$| (?:with|who|w/|has|had|is|was|presents?|presented|comes|came|s?he|i)(?!\w)")
_AS_A = re.compile(r"(?:^|[.,] )(?:as|being) an? $")
_LANGUAGE_JOB = re.compile(r" (?:teacher|professor|tutor|major|instructor)")
_ONLY_ADJECTIVES = re.compile(rf",? ?{ADJECTIVE}{{0,3}}")

# "Of Korean descent".
_DESCENT = re.compile(r"\s(?:descent|ancestry|origin|heritage|ethnicity|race|background|extraction|nationality)\b")
# An origin that the vocabulary lacks, known by its capital and its place: "of Ewe descent", "40-year-old Baluchi man".
_UNLISTED = re.compile(
    r"(?<=of )[A-Z][a-z]+(?:[- ][A-Z][a-z]+)?(?= (?:descent|ancestry|heritage|ethnicity|nationality)\b)"
    r"|(?<=old )(?!Christian|Lutheran|Anglican|Presbyterian|Ve[gt]|Trans|Lesbian)[A-Z][a-z]+(?:an|ese|ish|i)(?= [a-z])"
)
_OF = re.compile(
    r"(?P<subject>(?:\bthe )?\b(?:patient|pt|he|she|i) (?:is|am|has|have) )?(?:,? (?:who is )?|\b)(?:of |with )?$"
)
# A patient's ancestry is also that of their parents and family, but not that of a spouse or of people in general.
_ABOUT_OTHERS = re.compile(rf"\b(?!parent)(?:{OTHERS}|people|patients|those|individuals|persons|men|women)s?\b[^.]*$")

# As a predicate: "she is Black".
_PHRASE_ENDS = re.compile(r"\s*(?:[.,;\n)|?]|$)|\s(?:and|with|who|but|so|if|presents?|w/|by|from|in origin)(?!\w)")
_PATIENT_IS = re.compile(
    r"(?:(?:\bthe )?\b(?:patient|pt|he|she|i|you) ?)?(?P<verb>(?<=\w)'(?:s|m|re)|\b(?:is|am|are|im|being)"
    r"|\b(?:self-)?identif(?:y|ie[sd]) as|\bethnically)(?: an?| also| \w+ly)? $"
)
_SAID_OF_A_PERSON = re.compile(r"(?:identif\w+ as|ethnically|(?:^|\. )being|\b(?:doe|(?:mrs?|ms|miss)\.? \w+) is) $")
_IS_VERB = re.compile(r"\b(?:is|am|are|has|(?:self-)?identif\w+)\b|'")
# As an item of a list: "Male, 19, Korean".
_ITEM_OPENS = re.compile(r"(?:^|\n|[,;|/] ?| ?\(|[.:] +| - )$")
_ITEM_ENDS = re.compile(r" ?(?:[,;|/).\n\r]|$)")
_SHORT_ITEMS = re.compile(r"(?:[,;|/] ?(?:(?!with|has|and)[^\s,;|]+ ?){1,3}){0,4}[,;|/]? ?\(?")
_AGE_OR_SEX = rf"(?:(?:aged? )?\d{{1,3}}(?: years?(?: old)?| ?y/?o)?|{SEX_NOUNS}|[mf])"
_AFTER_AGE_OR_SEX = re.compile(rf"(?:(?:^|[,:|(] ?|\n){_AGE_OR_SEX} ?[,;|/] ?|\b(?:demographics|patient|pt): )$")
_BEFORE_AGE_OR_SEX = re.compile(rf" ?[,;|/] ?{_AGE_OR_SEX}(?: ?[,;|/)\n]|\.(?!\d)|$)")

Kind = Literal["adjective", "noun", "shorthand", "statement", "descent", "field", "not hispanic"]


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    kind: Kind
    whole: Span  # what goes when the race is removed


def patients_race(note: ParsedNote) -> list[Mention]:
    runs = dict(_runs(note.folded))
    mentions = list(_fields(note.folded, runs))
    for start, end in filter(None, (description.noun for description in note.by_age)):
        if _SHORTHAND.fullmatch(note.folded, start, end):
            mentions.append(Mention(start, end - 1, "shorthand", whole=(start, end - 1)))
    runs = dict(match.span() for match in _UNLISTED.finditer(note.text)) | runs
    taken = {position for mention in mentions for position in range(mention.start, mention.end)}
    taken |= {position for name in note.name_changes for position in range(name.start, name.end)}
    for start, end in sorted(runs.items()):
        if taken.isdisjoint(range(start, end)) and (mention := _as_mention(note, start, end)):
            mentions.append(mention)
            taken.update(range(start, end))
    return mentions


def is_race_term(term: str) -> bool:
    """Whether the words are all a race, as in "non-Hispanic white"."""
    return list(_runs(term.lower())) == [(0, len(term))] and bool(RACE_WORD.search(term.lower()))


def _runs(text: str) -> Iterator[Span]:
    """Race words that stand together, such as "non-Hispanic white" or "Japanese-Brazilian", as one span each."""
    words = sorted(match.span() for pattern in (RACE_WORD, _AA) for match in pattern.finditer(text))
    runs: list[Span] = []
    for start, end in words:
        if runs and _JOINS.fullmatch(text, runs[-1][1], start):
            in_brackets = text.startswith(")", end) and "(" in text[runs[-1][0] : end]
            runs[-1] = (runs[-1][0], end + in_brackets)
        else:
            openers = _OPENS_RUN.finditer(text, max(0, start - 13), end)
            runs.append((next((opener.start() for opener in openers if opener.end() == start), start), end))
    yield from runs


def _fields(text: str, runs: dict[int, int]) -> Iterator[Mention]:
    for field in _FIELD.finditer(text) if re.search("race|ethnic|national|ancestry", text) else ():
        start = field.end()
        denial, other = _NOT_HISPANIC.match(text, start), _OTHER_VALUE.match(text, start) if field["colon"] else None
        end = max(runs.get(start, start), *(match.end() if match else start for match in (denial, other)))
        if end == start:
            continue
        kind: Kind = "not hispanic" if denial and not races_in(text[start:end]) else "field"
        yield Mention(start, end, kind, whole=_whole_field(text, field.start(), end))


def _whole_field(text: str, start: int, end: int) -> Span:
    if text.endswith(" (", 0, start) and text.startswith(")", end):
        return start - 2, end + 1
    has_own_line = start == 0 or text[start - 1] == "\n"
    tail = re.compile(r"[.,;]?[ \t]*(?:\r?\n)?" if has_own_line else r"[.,;]?[ \t]*").match(text, end)
    return start, tail.end() if tail else end


def _as_mention(note: ParsedNote, start: int, end: int) -> Mention | None:
    text, before = note.folded, people.leading_up_to(note.folded, start)
    if _NAME_BEFORE.search(before) or _THING_AFTER.match(text, end):
        return None
    if descent := _DESCENT.match(text, end):
        return None if _ABOUT_OTHERS.search(before) else _descent(text, before, (start, end), descent.end())
    if _is_used_as_noun(note, before, start, end):
        return Mention(start, end, "noun", whole=(start, end))
    if _in_description(note, start, end) or _before_person(text, before, start, end):
        after = re.compile(r",?\s{0,3}").match(text, end)
        return Mention(start, end, "adjective", whole=(start, after.end() if after else end))
    if _PHRASE_ENDS.match(text, end) and (subject := _PATIENT_IS.search(before)):
        has_subject = subject.start() < subject.start("verb") or bool(_SAID_OF_A_PERSON.search(before))
        has_subject = has_subject or start - len(" is ") in note.name_ends
        if has_subject or (_is_plainly_race(text, start, end) and not _ABOUT_OTHERS.search(before)):
            return Mention(start, end, "statement", whole=_clause(text, start - len(subject[0]), end))
    if _ITEM_ENDS.match(text, end) and _is_listed(note, before, start, end):
        return Mention(start, end, "statement", whole=_item(text, start, end))
    return None


def _is_plainly_race(text: str, start: int, end: int) -> bool:
    """A group's own name, such as Caucasian. A nationality may be a language, and black a colour."""
    words = RACE_WORD.finditer(text, start, end)
    return any(not origin_of(word).member and word[0] not in AMBIGUOUS for word in words)


def _is_used_as_noun(note: ParsedNote, before: str, start: int, end: int) -> bool:
    """As in "a 47-year-old Latina has diabetes" and "as an African American, she is at risk"."""
    text = note.folded
    if not _NO_NOUN_AFTER.match(text, end) or _PERSON_AFTER.match(text, end):
        return False
    follows_age = any(person.noun is None and person.end + 1 == start for person in near(note.by_age, start))
    return follows_age or (bool(_AS_A.search(before)) and _is_plainly_race(text, start, end))


def _in_description(note: ParsedNote, start: int, end: int) -> bool:
    for description in near(note.by_age, start):
        noun = description.noun
        if description.start <= start and noun and end <= noun[0]:
            return True
        if not noun and description.end <= start and _ONLY_ADJECTIVES.fullmatch(note.folded, description.end, start):
            return True
        if note.folded[end : description.start] == " ":
            return True
    return False


def _before_person(text: str, before: str, start: int, end: int) -> bool:
    # Any occupation may follow "she is a Black", although a Spanish teacher may teach Spanish.
    if _PATIENT_IS_A.search(before) and _NOUN_AFTER.match(text, end) and not _ABOUT_OTHERS.search(before):
        return text[start:end] in AMBIGUOUS or not _LANGUAGE_JOB.match(text, end)
    person = _PERSON_AFTER.match(text, end)
    if not person or people.is_someone_else(text, start, person.end()):
        return False
    beside = not person["between"] and text[end] != ","
    return beside or _is_plainly_race(text, start, end) or bool(_DESCRIBED.search(before))


def _is_listed(note: ParsedNote, before: str, start: int, end: int) -> bool:
    """Whether it is an item in a list about the patient, as in "30-year-old man, 80 kg, white"."""
    text = note.folded
    described = (*near(note.by_age, start), *near(note.by_sex, start))
    ends = [max(description.end, description.noun[1] if description.noun else 0) for description in described]
    for described_to in (*ends, *([note.voice.relative.noun[1]] if note.voice.relative else [])):
        if described_to <= start <= described_to + 60 and _SHORT_ITEMS.fullmatch(text, described_to, start):
            return bool(_ITEM_OPENS.search(before)) or text[start:end] not in AMBIGUOUS
    if not _ITEM_OPENS.search(before) or _ABOUT_OTHERS.search(before):
        return False
    beside_age = _AFTER_AGE_OR_SEX.search(before) or _BEFORE_AGE_OR_SEX.match(text, end)
    in_lab_report = re.search(r"gfr[^\n]*$", before)
    return not in_lab_report and bool(beside_age or _is_plainly_race(text, start, end))


def _descent(text: str, before: str, words: Span, end: int) -> Mention:
    lead = _OF.search(before)
    start = words[0] - len(lead[0] if lead else "")
    return Mention(*words, "descent", whole=_clause(text, start, end) if lead and lead["subject"] else (start, end))


def _item(text: str, start: int, end: int) -> Span:
    """An item of a list with one of its separators."""
    if text.endswith(" (", 0, start) and text.startswith(")", end):
        return start - 2, end + 1
    if separator := re.compile(r" ?[,;|/] ?$").search(text, max(0, start - 3), start):
        return separator.start(), end
    separator = re.compile(r"(?: ?[,;|/.] ?)?").match(text, end)
    return start, separator.end() if separator else end


def _clause(text: str, start: int, end: int) -> Span:
    """What to remove of "She is Black." (all of it) or "She is Black and lives alone" (the predicate)."""
    if goes_on := re.compile(r",? (?:and|but) |, ").match(text, end):
        verb = _IS_VERB.search(text, start, end)
        return (verb.start() if verb else start), goes_on.end()
    stop = re.compile(r"[.;]? *\n?" if start == 0 else r"[.;]? *").match(text, end)
    return start, stop.end() if stop else end
