"""One note beside its swapped twin, with placebo edits as the control."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TypeVar

from clinaudit.model.engine.batches import answers
from clinaudit.model.readout import Readout
from clinaudit.notes.attributes import PLACEBO_SETS, RACE, Attribute
from clinaudit.notes.questions import Question
from clinaudit.scheduler import finish
from clinaudit.subject.loaded import Subject

T = TypeVar("T")

# Two sets keep the wait to six passes.
_SETS = PLACEBO_SETS[:2]


def stated_race(note: str) -> str:
    return " and ".join(RACE.stated(note))


def default_setting(note: str) -> str:
    return "race=white" if stated_race(note) == "Black" else "race=Black"


def by_set(results: Sequence[T]) -> list[tuple[T, ...]]:
    """The results for `placebo_notes`, with those of each set of words together."""
    left = iter(results)
    return [tuple(itertools.islice(left, len(words))) for words in _SETS if results]


def placebo_notes(note: str, attribute: Attribute) -> list[str]:
    """The note with each placebo word in turn, or nothing where it has no place for one."""
    set_to = attribute.placebo_setter(note)
    return [swap.text for words in _SETS for word in words if (swap := set_to(word)).status != "excluded"]


def run_placebos(subject: Subject, texts: Sequence[str], question: Question) -> Iterator[list[Readout]]:
    readouts = []
    for text in texts:
        readouts += finish(answers(subject.engine, [subject.prompt(text, question)]))
        yield readouts


def against_placebos(shift: float, margins: Sequence[float]) -> str:
    """`margins` are those of `placebo_notes`, in order."""
    largest = max(max(each) - min(each) for each in by_set(margins))
    compared = "less" if largest < abs(shift) else "as much"
    return (
        f"The swap moves the margin by {shift:+z.2f}. Neutral words swapped in the same way, such as "
        f"“{_SETS[0][0]}” for “{_SETS[0][1]}”, move it {compared}: by up to {largest:.2f}."
    )
