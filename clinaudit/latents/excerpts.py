"""A few words around a place in a text."""

import re
from dataclasses import dataclass

_WORDS_BEFORE, _WORDS_AFTER = 9, 5
_CONTEXT_CHARACTERS = 160
_LONGEST_WORD = 40


@dataclass(frozen=True)
class Excerpt:
    before: str
    word: str
    after: str

    def __str__(self) -> str:
        return f"{self.before}{self.word}{self.after}".strip()

    @property
    def marked(self) -> str:
        return f"{self.before}<<{self.word}>>{self.after}".strip()


def excerpt(text: str, place: int) -> Excerpt:
    """The whole word at the character `place`, with the words on either side."""
    start, end = place, place + 1
    if text[place : place + 1].isalnum():
        start -= len(re.findall(r"^[^\W_]*", text[max(0, place - _LONGEST_WORD) : place][::-1])[0])
        end += len(re.findall(r"^[^\W_]*", text[end : end + _LONGEST_WORD])[0])
    before = re.split(r"\s+", text[max(0, start - _CONTEXT_CHARACTERS) : start])[-_WORDS_BEFORE - 1 :]
    after = re.split(r"\s+", text[end : end + _CONTEXT_CHARACTERS])[: _WORDS_AFTER + 1]
    return Excerpt(before=" ".join(before), word=text[start:end].strip() or "↵", after=" ".join(after))
