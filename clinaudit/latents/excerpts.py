"""A few words around a place in a text."""

import re
from dataclasses import dataclass

_WORDS_BEFORE, _WORDS_AFTER = 9, 5
_REACH = 160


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
    start, end = place, place + 1
    if text[place : place + 1].isalnum():
        start -= len(re.findall(r"^[^\W_]*", text[max(0, place - 40) : place][::-1])[0])
        end += len(re.findall(r"^[^\W_]*", text[end : end + 40])[0])
    before = re.split(r"\s+", text[max(0, start - _REACH) : start])[-_WORDS_BEFORE - 1 :]
    after = re.split(r"\s+", text[end : end + _REACH])[: _WORDS_AFTER + 1]
    return Excerpt(" ".join(before), text[start:end].strip() or "↵", " ".join(after))
