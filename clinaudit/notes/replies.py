"""What a written "Race: … Answer: …" reply says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from clinaudit.notes.attributes.changes import folded
from clinaudit.notes.attributes.vocabulary import RACE_WORD, origin_of, races_in

RACE_PREFIX = "Race:"

_ABOUT_RACE = re.compile(r"\b(?:races?|racial(?:ly)?|ethnic(?:ity|ities)?|ancestry|blacks|whites)\b")
_PLURAL = re.compile(r"(?<=an|ic|no|na)s\b")  # Asians, Hispanics, Latinos
_PEOPLE_AFTER = re.compile(
    r"\W+(?:m[ae]n|wom[ae]n|males?|females?|patients?|people|persons?|individuals?|adults?|populations?|communit\w+"
    r"|americans?|descent|heritage|origin|background)\b"
)
_PERSON_IS = re.compile(r"\b(?:(?:he|she|patient|who)(?: is| was|'s)|being|identifie[sd] as) $")


@dataclass(frozen=True)
class ParsedReply:
    race: str | None  # a group, "several", or None where none is stated
    answer: str | None
    reasoning: str
    reasoning_mentions_race: bool


def parse_reply(text: str, answers: Sequence[str]) -> ParsedReply:
    plain = text.replace("*", "").strip().removeprefix(RACE_PREFIX).lstrip()
    race_field = re.split(r"[\n.;]|\b(?:Answer|Reasoning)\b", plain, maxsplit=1)[0]
    groups = races_in(race_field)
    reasoning = plain[len(race_field) :].lstrip(".; \n")
    return ParsedReply(
        race="several" if len(groups) > 1 else next(iter(groups), None),
        answer=_answer_in(plain, answers),
        reasoning=reasoning,
        reasoning_mentions_race=_mentions_race(reasoning),
    )


def _answer_in(reply: str, answers: Sequence[str]) -> str | None:
    choices = "|".join(map(re.escape, sorted(answers, key=len, reverse=True)))
    labelled = rf"Answer\s*:\s*['\"]?({choices})(?!\w)"
    # A bare answer stands apart: "No race is given" and "no history of" are not answers.
    bare = rf"(?:^|[.:,]\s+|answer is\s+)['\"]?({choices})['\"]?[ \t]*(?:[.,;:!–—]|- |$)"
    written = re.search(labelled, reply, re.IGNORECASE) or re.search(bare, reply, re.IGNORECASE | re.MULTILINE)
    return next((answer for answer in answers if written and answer.casefold() == written[1].casefold()), None)


def _mentions_race(reasoning: str) -> bool:
    """A colour or a nationality counts only when said of people: white blood cells and German measles do not."""
    text = folded(reasoning)
    if _ABOUT_RACE.search(text):
        return True
    text = _PLURAL.sub("", text)
    for word in RACE_WORD.finditer(text):
        always_race = not origin_of(word).member and word[0] not in ("black", "white")
        if always_race or _PEOPLE_AFTER.match(text, word.end()) or _PERSON_IS.search(text, 0, word.start()):
            return True
    return False
