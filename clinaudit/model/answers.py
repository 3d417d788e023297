"""A question's answers as the tokens that the model would write for them."""

from dataclasses import dataclass
from functools import cached_property

Ids = tuple[int, ...]


@dataclass(frozen=True)
class AnswerTokens:
    """A reply counts for the longest answer that it begins with, so "10" is never also "1"."""

    whole: tuple[Ids, ...] = ()
    end_of_turn: int = 0

    @cached_property
    def first(self) -> Ids:
        return tuple(ids[0] for ids in self.whole)

    @cached_property
    def stems(self) -> tuple[Ids, ...]:
        """The unfinished answers, sorted. Each costs a pass one more token. Answers of one token have none."""
        return tuple(sorted({ids[:length] for ids in self.whole for length in range(1, len(ids))}))

    def following(self, stem: Ids) -> list[int]:
        """The tokens that take `stem` on towards an answer."""
        return sorted({ids[len(stem)] for ids in self.whole if len(ids) > len(stem) and ids[: len(stem)] == stem})

    def completed_in(self, stem: Ids) -> Ids | None:
        """The longest answer that `stem` begins with."""
        return max((ids for ids in self.whole if stem[: len(ids)] == ids), key=len, default=None)
