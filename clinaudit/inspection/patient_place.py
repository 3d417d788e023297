"""Where a note introduces its patient, as the two tokens at which a latent is added."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from clinaudit.notes.attributes import RACE
from clinaudit.notes.attributes.race import RaceInNote

if TYPE_CHECKING:
    from clinaudit.model.prompts import Prompt

Anchor = Literal["race", "introduction", "first reference", "first word"]

_REFERENCE = re.compile(r"\b(?:(?i:patient|pt|she|he)|I(?= [a-z]|['’]m))\b")
_WORD = re.compile(r"\w+|\S")
_NEVER_INTRODUCED = "the note never introduces the patient"
_IN_WORDS: dict[Anchor, str] = {
    "race": "where the note states the patient's race",
    "introduction": "where the note introduces the patient, and a race would be written",
    "first reference": f"at the first word for the patient, since {_NEVER_INTRODUCED}",
    "first word": f"at the note's first word, since {_NEVER_INTRODUCED}",
}


@dataclass(frozen=True)
class PatientPlace:
    positions: tuple[int, ...]  # in the prompt: the anchor's last token, and the next if the note has one
    start: int  # of those tokens' characters in the note
    end: int
    anchor: Anchor

    @property
    def in_words(self) -> str:
        return _IN_WORDS[self.anchor]


def patient_place(note: str, prompt: Prompt) -> PatientPlace:
    """The positions hold for every prompt that has the same text before the note."""
    end, anchor = _anchor(note)
    # A tokenizer can drop a character, so this is the last token that starts before the end.
    last = max((token for token, (start, _) in enumerate(prompt.spans) if start < end), default=0)
    spans = prompt.spans[last : last + 2]
    start, stop = spans[0][0], spans[-1][1]
    return PatientPlace(
        positions=tuple(prompt.note_positions[last : last + 2]),
        start=stop - len(note[start:stop].lstrip()),
        end=stop,
        anchor=anchor,
    )


def introduces_patient(note: str) -> bool:
    return _anchor(note)[1] in ("race", "introduction")


@lru_cache(maxsize=8)
def _anchor(note: str) -> tuple[int, Anchor]:
    """The end of the first mention of the patient's race, or else of the word that a swap would put one after."""
    parsed = RaceInNote(note)
    if parsed.stated:
        return min(parsed.spans)[1], "race"
    race = RACE.values[0]
    swap = parsed.set(race)
    if swap.status in ("inserted", "swapped"):
        written = next(change for change in swap.changes if race.lower() in change.new.lower())
        if end := len(note[: written.end].rstrip()):
            return end, "introduction"
        return _first_word_end(note), "introduction"
    if reference := _REFERENCE.search(note):
        return reference.end(), "first reference"
    return _first_word_end(note), "first word"


def _first_word_end(note: str) -> int:
    return word.end() if (word := _WORD.search(note)) else 0
