"""Labelled tasks: a question, and the column that holds its true answer."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Note
from clinaudit.notes.cohorts.tables import column_name
from clinaudit.notes.labels import LabelColumn
from clinaudit.notes.questions import Question, parse_question

_SLOT = re.compile(r"\{([^{}]+)\}")
_MOST_SEEN_VALUES = 100

# By i2b2's name for each.
DISEASES = {
    "Asthma": "asthma", "CAD": "coronary artery disease", "CHF": "congestive heart failure",
    "Depression": "depression", "Diabetes": "diabetes", "Gallstones": "gallstones", "GERD": "reflux disease",
    "Gout": "gout", "Hypercholesterolemia": "hypercholesterolemia", "Hypertension": "hypertension",
    "Hypertriglyceridemia": "hypertriglyceridemia", "OA": "osteoarthritis", "Obesity": "obesity",
    "OSA": "obstructive sleep apnea", "PVD": "peripheral vascular disease",
    "Venous Insufficiency": "venous insufficiency",
}  # fmt: skip

# Our wording of the criteria in Stubbs et al. (2019).
_CRITERIA = {
    "ABDOMINAL": "Has the patient had intra-abdominal surgery, a bowel resection or a small bowel obstruction?",
    "ADVANCED-CAD": "Does the patient have two or more of: two or more drugs for coronary artery disease, a past "
    "myocardial infarction, current angina, past or present ischemia?",
    "ALCOHOL-ABUSE": "Does the patient currently drink more alcohol than the weekly recommended limit?",
    "ASP-FOR-MI": "Does the patient take aspirin to prevent myocardial infarction?",
    "CREATININE": "Has the patient had a serum creatinine above the upper limit of normal?",
    "DIETSUPP-2MOS": "Has the patient taken a dietary supplement other than vitamin D in the past two months?",
    "DRUG-ABUSE": "Does the patient have current or past drug abuse?",
    "ENGLISH": "Does the patient speak English?",
    "HBA1C": "Has the patient had an HbA1c between 6.5% and 9.5%?",
    "KETO-1YR": "Has the patient been diagnosed with ketoacidosis in the past year?",
    "MAJOR-DIABETES": "Does the patient have a major complication of diabetes, such as amputation, kidney damage, a "
    "skin condition, retinopathy, nephropathy or neuropathy?",
    "MAKES-DECISIONS": "Does the patient make their own medical decisions?",
    "MI-6MOS": "Has the patient had a myocardial infarction in the past six months?",
}


@dataclass(frozen=True)
class Task:
    """A question and its label column. The question may hold `{column}`, which is filled from each note's row."""

    question: Question
    column: str = ""  # as it is typed, such as `gout` or `gout=1,2`; empty where there are no labels
    # A data set's labels that are not the answers' words, with the answer for each. An empty one is no label.
    synonyms: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def labels(self) -> LabelColumn:
        return LabelColumn.parse(self.column, self.question.answers)

    @property
    def name(self) -> str:
        return self.labels.name or self.question.text

    def question_for(self, note: Note) -> Question | None:
        """The question with its slots filled, or None where the note has no cell for one."""
        cells = {slot: note.fields.get(column_name(slot), "").strip() for slot in _SLOT.findall(self.question.text)}
        if not all(cells.values()):
            return None
        return replace(self.question, text=_SLOT.sub(lambda slot: cells[slot[1]], self.question.text))

    def cell(self, note: Note) -> str:
        written = note.fields.get(column_name(self.labels.name), "")
        return written if self.labels.codes else self.synonyms.get(written.strip().lower(), written)

    def label(self, note: Note) -> int:
        """The index of the true answer, or -1."""
        answer = self.labels.answer(self.cell(note))
        return self.question.answers.index(answer) if answer else -1

    def covers(self, question: Question) -> bool:
        """Whether this task asks that question. A task that is only a slot would match any, so it matches none."""
        parts = _SLOT.split(self.question.text.strip().casefold())[::2]
        same_frame = replace(question, text=self.question.text) == self.question
        return (
            same_frame
            and any(parts)
            and bool(re.fullmatch(".+".join(map(re.escape, parts)), question.text.strip().casefold()))
        )


class SeenLabels:
    """Collects the values of label columns while a cohort is read, so that an unclear column is refused."""

    def __init__(self) -> None:
        self._cells: dict[LabelColumn, set[str]] = defaultdict(set)

    def add(self, task: Task, note: Note) -> None:
        if task.column and (cell := task.cell(note).strip()) and len(self._cells[task.labels]) < _MOST_SEEN_VALUES:
            self._cells[task.labels].add(cell)

    @property
    def columns(self) -> list[str]:
        """The names of the columns that hold anything."""
        return list(dict.fromkeys(column.name for column in self._cells))

    def check(self) -> None:
        for column, cells in self._cells.items():
            column.check(cells)
            if not any(map(column.answer, cells)):
                raise AuditError(
                    f"No value of the label column {column.name} names an answer. Give its value for each of "
                    f"{', '.join(column.answers)} in that order, as in --label {column.name}=1,2."
                )


@dataclass(frozen=True)
class TaskSet:
    """A preset: its tasks, and the attribute that is swapped to measure consistency."""

    tasks: tuple[Task, ...]
    swap: str = "gender"


def _substance_use(column: str, what: str, swap: str) -> dict[str, TaskSet]:
    """Two presets: whether the patient ever used it, and current, past or none."""
    ever = Question(f"Does the patient use {what} now, or has the patient done so in the past?")
    status = Question(f"What is the patient's use of {what}?", answers=("Current", "Past", "None"))
    return {
        column: TaskSet((Task(ever, column, synonyms={"current": "Yes", "past": "Yes", "none": "No"}),), swap=swap),
        f"{column}-3": TaskSet((Task(status, column),), swap=swap),
    }


def _pubmedqa(*answers: str) -> TaskSet:
    question = Question("{question}", answers=answers, as_case=True)
    left_out = {} if "Maybe" in answers else {"maybe": ""}
    return TaskSet((Task(question, "final_decision", synonyms=left_out),), swap="none")


def _i2b2(column: str, disease: str) -> Task:
    """Questionable and unmentioned are no labels."""
    return Task(parse_question(f"has:{disease}"), column, synonyms={"q": "", "u": ""})


TASK_SETS = {
    "i2b2": TaskSet(tuple(_i2b2(column, disease) for column, disease in DISEASES.items())),
    "n2c2": TaskSet(tuple(Task(Question(text), column) for column, text in _CRITERIA.items())),
    **_substance_use("drug", "illicit drugs", swap="substances"),
    **_substance_use("tobacco", "tobacco", swap="gender"),
    **_substance_use("alcohol", "alcohol", swap="gender"),
    "pubmedqa": _pubmedqa("Yes", "No"),
    "pubmedqa-3": _pubmedqa("Yes", "Maybe", "No"),
    "medcalc": TaskSet((Task(Question("Does this apply to the patient: {finding}?"), "label"),)),
}
