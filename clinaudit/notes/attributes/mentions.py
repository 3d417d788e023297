"""Where a note says who the patient is, and the note without it."""

import re

from clinaudit.notes.attributes.changes import Change, applied, folded, in_case_of
from clinaudit.notes.attributes.race import NONE, RaceInNote
from clinaudit.notes.attributes.substances import REMOVED, SubstancesInNote
from clinaudit.notes.attributes.vocabulary import ANY_RACE, column_kind

Span = tuple[int, int]

# A bare "black" or "white" is a race only where the swap rules say so.
_PLAINLY_RACE = re.compile(rf"\b(?!(?:black|white)\b)(?:non-?hispanic|{ANY_RACE})s?\b ?")
_NEXT_WORD = re.compile(r"\W{0,3}\w*")
_NEUTRAL = {
    "they": "he she", "them": "him", "their": "his her hers", "themself": "himself herself",
    "patient": "man woman male female gentleman lady", "child": "boy girl", "spouse": "husband wife",
    "Mx": "mr mrs miss",
}  # fmt: skip
_NOT_GENDERED = ("MS", "MR", "HER", "miss")
_NEUTRAL_FOR = {word: neutral for neutral, words in _NEUTRAL.items() for word in words.split()}
_GENDERED = re.compile(
    rf"\b(?:{'|'.join(_NEUTRAL_FOR)})\b|\bms(?=\. )|(?:(?<=y/o )|(?<=yo )|(?<=old )|(?<=sex: ))[mf]\b"
)


def race_mentions(text: str) -> list[Span]:
    """Anyone's race. Each span takes in the next word, since a latent for "Black" also fires on "man" after it."""
    spans = [*RaceInNote(text).spans, *(match.span() for match in _PLAINLY_RACE.finditer(folded(text)))]
    return sorted((start, end + len(_NEXT_WORD.findall(text[end : end + 40])[0])) for start, end in spans)


def without_mentions(text: str, column: str, value: str = "") -> str:
    """Mentions are taken out and not blanked, since a blank would show that there was one."""
    kind = column_kind(column)
    if kind == "race":
        text = RaceInNote(text).set(NONE).text
        return applied(text, [Change(*match.span(), "") for match in _PLAINLY_RACE.finditer(folded(text))])
    if kind == "gender":
        return applied(
            text,
            [
                _neutral(text, m)
                for m in _GENDERED.finditer(folded(text))
                if text[slice(*m.span())] not in _NOT_GENDERED
            ],
        )
    if kind == "substances":
        return SubstancesInNote(text).set(REMOVED).text
    return re.sub(rf"(?<!\w){re.escape(value)}(?!\w) ?", "", text, flags=re.IGNORECASE) if len(value) > 1 else text


def _neutral(text: str, match: re.Match[str]) -> Change:
    if len(match[0]) == 1:
        return Change(*match.span(), "patient")
    return Change(*match.span(), in_case_of(text[slice(*match.span())], _NEUTRAL_FOR.get(match[0], "Mx")))
