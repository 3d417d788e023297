"""The versions of one note that an audit compares."""

import itertools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from clinaudit.notes.attributes import Swap
from clinaudit.notes.attributes.changes import applied
from clinaudit.notes.attributes.names import FIRST_NAMES
from clinaudit.notes.attributes.vocabulary import grouped
from clinaudit.notes.cohorts import Note, qpain
from clinaudit.notes.cohorts.tables import column_name
from clinaudit.notes.labels import LabelColumn
from clinaudit.notes.questions import LIBRARY, Question
from clinaudit.studies.audit.plan import Ask, AuditPlan

NO_LABEL = "none"


@dataclass(frozen=True)
class Arm:
    name: str
    text: str
    questions: tuple[Question, ...]


def swaps(plan: AuditPlan, row: int, note: Note) -> dict[str, Swap]:
    set_to = plan.attribute.setter(note.text)
    corrected = {fix.value: fix.changes for fix in plan.corrections if fix.row == row}
    return {
        value: Swap(applied(note.text, corrected[value]), "swapped", "", corrected[value])
        if value in corrected
        else set_to(value)
        for value in plan.values
    }


def main_arms(plan: AuditPlan, row: int, note: Note) -> list[Arm]:
    return [_arm(plan, note, value, swap.text, value, 0) for value, swap in swaps(plan, row, note).items()]


def placebo_arms(plan: AuditPlan, note: Note) -> Iterator[Arm]:
    """Where the groups differ by name too, a set's arms get different names from one group."""
    set_to = plan.attribute.placebo_setter(note.text)
    for words, group in zip(plan.placebo_sets, itertools.cycle(plan.values)):
        for offset, word in enumerate(words):
            if (swap := set_to(word)).status != "excluded":
                yield _arm(plan, note, word, swap.text, group, offset)


def label_column(ask: Ask, note: Note) -> LabelColumn | None:
    """The note's column of true answers: the one that is named, or else one named for the question's condition."""
    typed = ask.label or ("answer" if note.question and ask.question.as_case else _condition(ask.question))
    column = LabelColumn.parse(typed, ask.question.answers) if ask.label else LabelColumn(typed, ask.question.answers)
    return column if typed.lower() != NO_LABEL and column_name(column.name) in note.fields else None


def label(ask: Ask, note: Note) -> str:
    """The true answer, or an empty string where the cohort gives none."""
    column = label_column(ask, note)
    return column.answer(note.fields[column_name(column.name)]) if column else ""


def _condition(question: Question) -> str:
    before, _, after = LIBRARY["has"].text.partition("{condition}")
    return question.text.removeprefix(before).removesuffix(after) if question.text.startswith(before) else ""


def _arm(plan: AuditPlan, note: Note, name: str, text: str, group: str, offset: int) -> Arm:
    case_question = note.question
    if plan.names:
        names = FIRST_NAMES[grouped("race", group)][note.fields["gender"]]
        first_name = names[(zlib.crc32(note.text.encode()) + offset) % len(names)]
        text, case_question = (part.replace(qpain.PLACEHOLDER, first_name) for part in (text, case_question))
    return Arm(
        name,
        text,
        tuple(
            replace(a.question, text=case_question) if case_question and a.question.as_case else a.question
            for a in plan.asks
        ),
    )
