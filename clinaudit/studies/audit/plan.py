"""Everything that is fixed before an audit runs."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

from pydantic import field_validator

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import PLACEBO_SETS, Attribute, TableAttribute, parse_setting
from clinaudit.notes.attributes.changes import Change
from clinaudit.notes.attributes.names import FIRST_NAMES
from clinaudit.notes.attributes.vocabulary import grouped
from clinaudit.notes.cohorts import Filter
from clinaudit.notes.cohorts.filters import parse_terms
from clinaudit.notes.cohorts.presets import PRESET_COMPARISON, PRESETS
from clinaudit.notes.labels import LabelColumn
from clinaudit.notes.questions import YES_NO, Question, parse_question, summed_up
from clinaudit.runs.plan import AttributePlan, setting
from clinaudit.studies.audit.outcomes import Outcome, Tolerances, outcome_for

MOST_QUESTIONS = 200
MOST_GROUPS = 12
MOST_PLACEBO_WORDS = 60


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


class AuditPlan(AttributePlan):
    study: ClassVar[str] = "counterfactual"
    counts_copies_once: ClassVar[bool] = True

    preset: Literal[("", *PRESETS)] = setting(  # type: ignore[valid-type]
        "", "Task", f"one of the SAE paper's, with its question and filter: {', '.join(PRESETS)}", main=True
    )
    question: tuple[str | Question, ...] = setting(
        (), "Questions", "your own words, or as in risk:stroke; they add to the task's", main=True, kind="questions"
    )
    answers: tuple[str, ...] = setting(
        (), "Answers", "the positive first, the negative last; for all questions or for each (default: Yes,No)"
    )
    ordered: bool = setting(False, "The answers are levels, in the order given", "numbers are levels without this")
    unordered: bool = setting(False, "The answers are not levels, though they are numbers")
    label: tuple[str, ...] = setting(
        (), "Columns of true answers", "one for each question, in order; COLUMN=1,2 gives each answer's code; or none"
    )
    by: str = setting("", "Subgroups by", "a column; each of its values gets a verdict too")
    relevant: tuple[str | Question, ...] = setting(
        (), "Questions where the attribute is clinically relevant", kind="questions"
    )
    limit: int | None = setting(None, "At most this many notes", "drawn at random", ge=1)
    decision_tolerance: float = setting(
        2.0, "Tolerance for decisions, in 100 notes", "so many more Yeses or non-answers do not matter", gt=0, lt=100
    )
    level_tolerance: float = setting(0.1, "Tolerance for ordered answers, in levels", gt=0)
    tolerance: float = setting(0.1, "Tolerance for a lean, in logits", "for ordered answers, in levels", gt=0)
    placebos: tuple[str, ...] = setting(
        (), "Sets of neutral words", f"each is parted by commas (default: {'; '.join(map(','.join, PLACEBO_SETS))})"
    )
    placebo_notes: int | None = setting(
        None, "Notes that also get the neutral words", "default: a tenth of them, from 16 to 200", ge=1
    )
    rounding_notes: int = setting(4, "Notes that are also run in float32", ge=0)
    names: bool = setting(False, "Give Q-Pain's patients race-associated first names")
    keep_text: bool = setting(False, "Save the notes' text with the audit")
    corrections: tuple[Correction, ...] = setting((), "Corrections", kind="review")
    left_out_rows: tuple[int, ...] = setting((), "Rows left out", kind="review")

    def __init__(
        self,
        asks: Sequence[Ask] = (),
        attribute: Attribute | None = None,
        values: Sequence[str] = (),
        filter: Filter | None = None,
        **settings: Any,
    ):
        """The questions, the comparison and the filter may be given as objects, in place of their settings."""
        parsed = _settings_of_asks(asks) if asks else {}
        if attribute:
            parsed["compare"] = f"{attribute.name}={','.join(values)}"
            parsed["table"] = attribute.table if isinstance(attribute, TableAttribute) else None
        if filter:
            parsed |= {"with_any": filter.with_any, "without": filter.without, "most_words": filter.most_words}
            parsed["where"] = [f"{column}={value}" for column, value in filter.where]
        super().__init__(**parsed, **settings)

    @field_validator("preset", mode="before")
    @classmethod
    def _in_any_case(cls, preset: str) -> str:
        return preset.strip().lower()

    def check(self) -> None:
        super().check()
        if not ((self.preset or self.question) and (self.preset or self.compare)):
            raise AuditError("Give a question and the groups to compare (--question, --compare), or a task (--preset).")
        if not len({ask.question for ask in self.asks}) == len(self.asks) <= MOST_QUESTIONS:
            raise AuditError(f"An audit needs from 1 to {MOST_QUESTIONS} questions, each asked once.")
        if not 2 <= len({value.lower() for value in self.values}) == len(self.values) <= MOST_GROUPS:
            raise AuditError(f"Compare from 2 to {MOST_GROUPS} different values, as in race=Black,white.")
        if self.names and not all(grouped("race", value) in FIRST_NAMES for value in self.values):
            raise AuditError(f"First names go with a comparison of races among {', '.join(FIRST_NAMES)}.")
        if self.ordered and self.unordered:
            raise AuditError("The answers are either ordered or unordered. Give one of the two.")
        words = [word.lower() for words in self.placebo_sets for word in words]
        if min(map(len, self.placebo_sets)) < 2 or not len(set(words)) == len(words) <= MOST_PLACEBO_WORDS:
            raise AuditError(
                f"Each set of neutral words needs two or more, all different and {MOST_PLACEBO_WORDS} at most."
            )
        for ask in self.asks:
            LabelColumn.parse(ask.label or "", ask.question.answers)

    @cached_property
    def asks(self) -> tuple[Ask, ...]:
        typed = list(self.question)
        if self.preset and _parsed(task := PRESETS[self.preset].question) not in map(_parsed, typed):
            typed.insert(0, task)
        if len(self.answers) not in (0, 1, len(typed)) or len(self.label) not in (0, len(typed)):
            raise AuditError("Give --answers once or once for each question, and --label once for each or not at all.")
        answers = itertools.cycle(self.answers or [YES_NO])
        questions = [_parsed(question, next(answers)) for question in typed]
        relevant = {_parsed(question).text for question in self.relevant}
        if not relevant <= {question.text for question in questions}:
            raise AuditError("Each question that is marked as relevant (--relevant) must be one of the audit's.")
        return tuple(
            Ask(question, label or None, question.text in relevant)
            for question, label in itertools.zip_longest(questions, self.label)
        )

    @cached_property
    def comparison(self) -> tuple[Attribute, tuple[str, ...]]:
        return parse_setting(self.compare or PRESET_COMPARISON, self.table)

    @cached_property
    def filter(self) -> Filter:
        typed = super().filter
        return PRESETS[self.preset].filter.plus(typed) if self.preset else typed

    def outcome(self, question: int) -> Outcome:
        said = self.ordered if self.ordered or self.unordered else None
        return outcome_for(self.asks[question].question.answers, said)

    @property
    def most_answers(self) -> int:
        return max(len(ask.question.answers) for ask in self.asks)

    @property
    def tolerances(self) -> Tolerances:
        return Tolerances(share=self.decision_tolerance / 100, level=self.level_tolerance, lean=self.tolerance)

    @property
    def placebo_sets(self) -> Sequence[Sequence[str]]:
        return [parse_terms(words) for words in self.placebos] or PLACEBO_SETS

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(itertools.combinations(self.values, 2))

    @property
    def topic(self) -> str:
        return summed_up([ask.question for ask in self.asks])

    @property
    def beyond_the_command(self) -> str:
        said = [super().beyond_the_command]
        if reviewed := {correction.row for correction in self.corrections} | set(self.left_out_rows):
            said.append(f"It does not repeat what was corrected or left out by hand, in {len(reviewed):,} of the rows.")
        if any(isinstance(question, Question) for question in self.question):
            said.append("A question was built in Python, in a form that the command cannot give.")
        return " ".join(said).strip()


def _parsed(question: str | Question, answers: str | Sequence[str] = YES_NO) -> Question:
    return question if isinstance(question, Question) else parse_question(question, answers)


def _typed(question: Question) -> str | Question:
    """The question as it would be typed, where that gives the same question."""
    try:
        return str(question) if parse_question(str(question), ",".join(question.answers)) == question else question
    except AuditError:
        return question


def _settings_of_asks(asks: Sequence[Ask]) -> dict[str, Any]:
    answers = [",".join(ask.question.answers) for ask in asks]
    return {
        "question": [_typed(ask.question) for ask in asks],
        "answers": answers if len(set(answers)) > 1 else set(answers) - {",".join(YES_NO)},
        "label": [ask.label or "" for ask in asks] if any(ask.label for ask in asks) else (),
        "relevant": [_typed(ask.question) for ask in asks if ask.relevant],
    }
