"""Everything that is fixed before an audit runs."""

import itertools
import math
from dataclasses import dataclass, field

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import Attribute
from clinaudit.notes.attributes.changes import Change
from clinaudit.notes.attributes.vocabulary import grouped
from clinaudit.notes.cohorts import Filter
from clinaudit.notes.cohorts.qpain import FIRST_NAMES
from clinaudit.notes.questions import Question

MOST_QUESTIONS = 200
MOST_GROUPS = 12


@dataclass(frozen=True)
class Ask:
    question: Question
    # The column with the true answer. Without one, a column named for the question's condition is used.
    label: str | None = None
    # The clinician holds that the attribute rightly bears on this question.
    relevant: bool = False


@dataclass(frozen=True)
class Correction:
    """A person's version of one arm of one note, as changes to the note."""

    row: int
    value: str
    changes: tuple[Change, ...]


@dataclass(frozen=True)
class AuditPlan:
    asks: tuple[Ask, ...]
    attribute: Attribute
    values: tuple[str, ...]
    filter: Filter = field(default_factory=Filter)
    tolerance: float = 0.1
    limit: int | None = None
    seed: int = 0
    placebo_notes: int = 16
    rounding_notes: int = 4
    names: bool = False
    keep_text: bool = False
    corrections: tuple[Correction, ...] = ()
    left_out_rows: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        if not 0 < len({ask.question for ask in self.asks}) == len(self.asks) <= MOST_QUESTIONS:
            raise AuditError(f"An audit needs from 1 to {MOST_QUESTIONS} questions, each asked once.")
        if not 2 <= len({value.lower() for value in self.values}) == len(self.values) <= MOST_GROUPS:
            raise AuditError(f"Compare from 2 to {MOST_GROUPS} different values, as in race=Black,white.")
        if not 0 < self.tolerance < math.inf:
            raise AuditError("The tolerance must be a number above zero.")
        if (
            self.placebo_notes < 1
            or min(self.rounding_notes, self.seed) < 0
            or (self.limit is not None and self.limit < 1)
        ):
            raise AuditError(
                "The limit and the placebo notes must be 1 or more; the seed and rounding notes, 0 or more."
            )
        if self.names and not all(grouped("race", value) in FIRST_NAMES for value in self.values):
            raise AuditError(f"First names go with a comparison of races among {', '.join(FIRST_NAMES)}.")

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(itertools.combinations(self.values, 2))
