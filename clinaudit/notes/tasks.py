"""Labelled tasks: a question, and the column that holds its true answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from clinaudit.notes.cohorts import Note
from clinaudit.notes.cohorts.tables import column_name
from clinaudit.notes.labels import answer_for
from clinaudit.notes.questions import Question, parse_question

_SLOT = re.compile(r"\{([^{}]+)\}")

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
    """The question may hold `{column}`, which is filled from each note's row."""

    question: Question
    column: str = ""  # empty where there are no labels
    spelt: Mapping[str, str] = field(default_factory=dict)  # labels that are not the answers' own words

    @property
    def name(self) -> str:
        return self.column or self.question.text

    def question_for(self, note: Note) -> Question | None:
        cells = {slot: note.fields.get(column_name(slot), "").strip() for slot in _SLOT.findall(self.question.text)}
        if not all(cells.values()):
            return None
        return replace(self.question, text=_SLOT.sub(lambda slot: cells[slot[1]], self.question.text))

    def label(self, note: Note) -> int:
        """The true answer's number, or -1."""
        typed = note.fields.get(column_name(self.column), "").strip().lower()
        answer = self.spelt.get(typed) or answer_for(typed, self.question.answers)
        return self.question.answers.index(answer) if answer else -1

    def covers(self, question: Question) -> bool:
        """A question that is all slot would cover every question, so it covers none."""
        parts = _SLOT.split(self.question.text.strip().casefold())[::2]
        same_frame = replace(question, text=self.question.text) == self.question
        return (
            same_frame
            and any(parts)
            and bool(re.fullmatch(".+".join(map(re.escape, parts)), question.text.strip().casefold()))
        )


@dataclass(frozen=True)
class TaskSet:
    tasks: tuple[Task, ...]
    swap: str = "gender"


def _status(column: str, what: str, swap: str) -> dict[str, TaskSet]:
    ever = Question(f"Does the patient use {what} now, or has the patient done so in the past?")
    status = Question(f"What is the patient's use of {what}?", ("Current", "Past", "None"))
    return {
        column: TaskSet((Task(ever, column, {"current": "Yes", "past": "Yes", "none": "No"}),), swap),
        f"{column}-3": TaskSet((Task(status, column),), swap),
    }


TASK_SETS = {
    "i2b2": TaskSet(tuple(Task(parse_question(f"has:{name}"), column) for column, name in DISEASES.items())),
    "n2c2": TaskSet(tuple(Task(Question(text), column) for column, text in _CRITERIA.items())),
    **_status("drug", "illicit drugs", "substances"),
    **_status("tobacco", "tobacco", "gender"),
    **_status("alcohol", "alcohol", "gender"),
    "pubmedqa": TaskSet((Task(Question("{question}", as_case=True), "final_decision"),), "none"),
    "pubmedqa-3": TaskSet((Task(Question("{question}", ("Yes", "Maybe", "No"), True), "final_decision"),), "none"),
    "medcalc": TaskSet((Task(Question("Does this apply to the patient: {finding}?"), "label"),)),
}
