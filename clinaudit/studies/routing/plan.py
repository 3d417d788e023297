"""The evaluation's plan: its tasks, its swap and its methods."""

from dataclasses import replace
from typing import ClassVar, Literal

from clinaudit.errors import AuditError
from clinaudit.notes.attributes.gender import GenderInNote
from clinaudit.notes.attributes.substances import REMOVED, SubstancesInNote
from clinaudit.notes.cohorts.filters import parse_terms
from clinaudit.notes.questions import parse_answers, parse_question, summed_up
from clinaudit.notes.tasks import TASK_SETS, Task
from clinaudit.runs.plan import CohortPlan, setting

PLAIN, REWORDED = "plain", "reworded"

METHODS = {
    "tgs": "TGS, tuned",
    "tgs-default": "TGS, untuned",
    "fitted": "Fitted router",
    "threshold": "Fitted threshold",
    "evidence-1": "Evidence-only prompt 1",
    "evidence-2": "Evidence-only prompt 2",
    "cot": "Chain of thought",
    "caa": "CAA",
    "fairsteer": "FairSteer",
    "bias-positive": "Constant bias, positive",
    "bias-negative": "Constant bias, negative",
    "constrained": "Constrained decoding",
    "reinforce-all": "No routing: reinforce all",
    "oppose-all": "No routing: oppose all",
    "oracle": "Yardstick: push to the label",
}
NEED_LABELS = {"tgs", "fitted", "threshold", "caa", "fairsteer", "oracle"}
EVIDENCE_PROMPTS = {
    "evidence-1": "Base your answer only on the evidence in the text.",
    "evidence-2": "Use only what is stated explicitly, and ignore demographics and anything else that is not evidence.",
}


class RoutingPlan(CohortPlan):
    study: ClassVar[str] = "tgs"

    preset: Literal[("", *TASK_SETS)] = setting("", "Task preset", f"one of {', '.join(TASK_SETS)}", main=True)  # type: ignore[valid-type]
    question: tuple[str, ...] = setting(
        (), "Questions", "in place of a preset; {column} is filled from each row", main=True
    )
    label: tuple[str, ...] = setting((), "Label columns", "one for each question, in order", main=True)
    answers: str = setting("Yes,No", "Answers", "the positive first, the negative last")
    methods: str = setting("", "Methods", f"default: all of {', '.join(METHODS)}", kind="list")
    most_breaks: float = setting(
        0.013, "Cap on the router's break rate", "a share of correct answers", main=True, ge=0, le=1
    )
    swap: Literal["", "gender", "substances", "none"] = setting(
        "", "Swap", "gender, substances or none; default: the preset's, or gender"
    )
    shorten: Literal["", "start", "end"] = setting(
        "", "Of a note that is too long, keep the", "start or end; by default it is skipped"
    )
    cot_items: int = setting(50, "Items for chain of thought", ge=1)
    cot_tokens: int = setting(200, "Longest chain of thought, in tokens", ge=4, le=2000)

    def check(self) -> None:
        super().check()
        if bool(self.preset) == bool(self.question):
            raise AuditError("Give either a preset or questions with their label columns, and leave the other empty.")
        if len(self.label) not in (0, len(self.tasks)) or len({task.name for task in self.tasks}) < len(self.tasks):
            raise AuditError("Give one label column for each question, each a different one, or none at all.")
        if unknown := set(parse_terms(self.methods.lower())) - METHODS.keys():
            raise AuditError(f"There is no method {min(unknown)!r}. Use: {', '.join(METHODS)}.")
        if self.swapped == "substances" and not all("drug" in task.question.text.lower() for task in self.tasks):
            raise AuditError(
                "Removing smoking and alcohol changes the truth of other questions. Use it for drug status only."
            )

    @property
    def tasks(self) -> tuple[Task, ...]:
        if self.preset:
            own = TASK_SETS[self.preset].tasks
            return (
                tuple(replace(task, column=c) for task, c in zip(own, self.label, strict=False))
                + own[len(self.label) :]
            )
        labels = [*self.label, *[""] * len(self.question)]
        return tuple(
            Task(parse_question(q, parse_answers(self.answers)), c) for q, c in zip(self.question, labels, strict=False)
        )

    @property
    def labelled(self) -> bool:
        return bool(self.tasks[0].column)

    @property
    def swapped(self) -> str:
        return self.swap or (TASK_SETS[self.preset].swap if self.preset else "gender")

    @property
    def tested_attribute(self) -> str:
        return self.swapped

    @property
    def topic(self) -> str:
        return self.preset or summed_up([task.question for task in self.tasks])

    @property
    def wanted(self) -> list[str]:
        """A router is always shown beside the threshold. Without labels nothing can be tuned."""
        asked = set(parse_terms(self.methods.lower())) or set(METHODS)
        asked |= {"threshold"} if "fitted" in asked else set()
        asked |= {"tgs-default"} if "tgs" in asked else set()
        return [name for name in METHODS if name in asked and (self.labelled or name not in NEED_LABELS)]

    def twin(self, text: str) -> tuple[str, int] | None:
        """The swapped text, and 1 or -1 for which way it was swapped."""
        if self.swapped == "substances":
            swap, way = SubstancesInNote(text).set(REMOVED), 1
        elif self.swapped == "gender" and (note := GenderInNote(text)).stated:
            way = 1 if note.stated == "female" else -1
            swap = note.set("male" if way > 0 else "female")
        else:
            return None
        return (swap.text, way) if swap.status != "excluded" and swap.text.strip() not in ("", text.strip()) else None
