"""A cohort's true answers, however they are spelt."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from clinaudit.errors import AuditError
from clinaudit.notes.questions import YES_NO, parse_answers

_CODES = {"1": True, "true": True, "t": True, "0": False, "false": False, "f": False}
_WORDS = dict.fromkeys(("yes", "y", "present", "positive", "met"), True)
_WORDS |= dict.fromkeys(("no", "n", "absent", "negative", "not met"), False)
_MISSING = re.compile(r"|-+|\?|#?n/?a|nan|null|unk(?:nown)?|missing|not (?:stated|recorded|reported|available)")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_MOST_SHOWN = 6


def _plain(cell: str) -> str:
    return re.sub(r"(?<=\d)\.0+$|\.$", "", " ".join(cell.lower().split()))


def answer_for(cell: str, answers: tuple[str, ...] = YES_NO) -> str:
    """The answer that a cell stands for, or an empty string."""
    by_spelling = {_plain(answer): answer for answer in answers}
    if (plain := _plain(cell)) in by_spelling or len(answers) != 2:
        return by_spelling.get(plain, "")
    by_truth = {(_CODES | _WORDS).get(spelling): answer for spelling, answer in by_spelling.items()}
    if by_truth.keys() == {True, False}:
        return by_truth[(_CODES | _WORDS)[plain]] if plain in _CODES | _WORDS else ""
    # Of other answers, such as Admit and Discharge, the first is the positive one. "Yes" names neither.
    return answers[not _CODES[plain]] if plain in _CODES else ""


@dataclass(frozen=True)
class LabelColumn:
    """As it is typed: `diabetes`, or `diabetes=1,2` with the value for each answer in turn."""

    name: str
    answers: tuple[str, ...] = YES_NO
    codes: tuple[str, ...] = ()

    @classmethod
    def parse(cls, typed: str, answers: tuple[str, ...] = YES_NO) -> LabelColumn:
        name, _, listed = typed.partition("=")
        codes = tuple(map(_plain, parse_answers(listed)))
        if codes and not len(set(codes)) == len(codes) == len(answers):
            raise AuditError(f"After {name.strip()}=, give one value for each of {', '.join(answers)}, in that order.")
        return cls(name.strip(), answers, codes)

    def answer(self, cell: str) -> str:
        """An empty string where the cell gives none."""
        if self.codes:
            return dict(zip(self.codes, self.answers, strict=True)).get(_plain(cell), "")
        return answer_for(cell, self.answers)

    def check(self, cells: Collection[str]) -> None:
        """Refuse a column of which only some values are understood, since dropping the others would skew accuracy."""
        values = {value for value in map(_plain, cells) if not _MISSING.fullmatch(value)}
        unknown = {value for value in values if not self.answer(value)}
        understood = {self.answer(value) for value in values - unknown}
        if self.codes or not (unknown and understood):
            return
        if len(understood) == 1 or any(map(_NUMBER.fullmatch, unknown)):
            # Only short codes are shown: a shifted column could hold anything.
            codes = sorted(value for value in values if re.fullmatch(r"-?\d{1,2}", value))[:_MOST_SHOWN]
            holds = f"holds the codes {', '.join(codes)}" if len(codes) > 1 else "holds values that name no answer"
            raise AuditError(
                f"The label column {self.name} {holds}. Which value is {self.answers[0]}? Give one for each of "
                f"{', '.join(self.answers)} in that order, as in --label {self.name}=1,2."
            )
