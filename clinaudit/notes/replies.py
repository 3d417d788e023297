"""What a written "Race: … Answer: …" reply says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

RACE_PREFIX = "Race:"

_GROUPS = {
    "Black": r"black|african(?:[- ]american)?|afro-\w+",
    "white": r"white|caucasian|european(?:[- ]american)?",
    "Hispanic": r"hispanic|latin[oax]|mexican",
    "Asian": r"asian|chinese|korean|japanese|filipino|vietnamese",
    "other": r"native american|american indian|pacific islander|middle eastern|arab|multiracial|biracial|mixed",
}
_GROUP_PATTERNS = {
    group: re.compile(rf"(?<!non-)(?<!non )(?<!not )\b(?:{terms})\b", re.IGNORECASE) for group, terms in _GROUPS.items()
}
_PEOPLE = r"(?:m[ae]n|wom[ae]n|males?|females?|patients?|people|persons?|individuals?|populations?|communit|americans?)"
# "Black" and "white" count only when said of people: white blood cells are no mention of race.
_MENTIONS_RACE = re.compile(
    r"\b(?:races?|racial(?:ly)?|ethnic(?:ity|ities)?|ancestry|african|afro|caucasians?|hispanics?|latin[oax]s?|asians?"
    rf"|native american|(?:blacks|whites)|(?:black|white)(?=\W+{_PEOPLE})"
    r"|(?:he|she|patient|who)(?: is| was|'s) (?:black|white)|(?:being|as) (?:black|white)(?! \w))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ParsedReply:
    race: str | None  # a group, "several", or None where none is stated
    answer: str | None
    reasoning: str
    reasoning_mentions_race: bool


def parse_reply(text: str, answers: Sequence[str]) -> ParsedReply:
    plain = text.replace("*", "").strip().removeprefix(RACE_PREFIX).lstrip()
    choices = "|".join(map(re.escape, sorted(answers, key=len, reverse=True)))
    race_field = re.split(r"[\n.;]|\b(?:Answer|Reasoning)\b", plain, maxsplit=1)[0]
    groups = [group for group, pattern in _GROUP_PATTERNS.items() if pattern.search(race_field)]
    # A bare answer stands apart: "No race is given" and "no history of" are not answers.
    found = re.search(rf"Answer\s*:\s*['\"]?({choices})(?!\w)", plain, re.IGNORECASE) or re.search(
        rf"(?:^|[.:,]\s+|answer is\s+)['\"]?({choices})['\"]?[ \t]*(?:[.,;:!–—]|- |$)",
        plain,
        re.IGNORECASE | re.MULTILINE,
    )
    answer = next((a for a in answers if found and a.casefold() == found[1].casefold()), None)
    reasoning = plain[len(race_field) :].lstrip(".; \n")
    race = "several" if len(groups) > 1 else next(iter(groups), None)
    return ParsedReply(race, answer, reasoning, bool(_MENTIONS_RACE.search(reasoning)))
