"""What reading a cohort gives: for every row, a note or the reason that there is none."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Note:
    id: str
    text: str = field(repr=False)
    patient: str = ""  # empty where the file does not say
    fields: Mapping[str, str] = field(default_factory=dict, repr=False)
    # Q-Pain's cases bring their own question.
    question: str = ""


@dataclass(frozen=True)
class Skipped:
    id: str
    reason: str


# It must give the same rows each time that it is iterated over.
Notes = Iterable[Note | Skipped]
