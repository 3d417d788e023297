"""The passes of a counterfactual audit, as the runner takes them."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from clinaudit.audits import provenance, runner
from clinaudit.audits.counterfactual import arms
from clinaudit.audits.counterfactual.plan import Plan
from clinaudit.audits.counterfactual.results import STUDY, Audit, SavedAudit
from clinaudit.audits.counterfactual.roster import Roster
from clinaudit.audits.reading import first_answers_margin
from clinaudit.audits.runner import Row, Unit
from clinaudit.audits.store import Store
from clinaudit.audits.study import FRAME_SIZE
from clinaudit.audits.subject import Subject
from clinaudit.errors import AuditError
from clinaudit.model.engine import Engine
from clinaudit.model.network import Float32Network
from clinaudit.model.prompts import TooLong
from clinaudit.model.steps import Steps
from clinaudit.notes.cohorts import Cohort, Note
from clinaudit.notes.swaps import PLACEBO_SETS

# For the estimate of time left: a float32 pass in 16-bit passes.
_FLOAT32_COST = 6


class CounterfactualStudy:
    doing, counted = "Auditing", "notes"

    def __init__(self, subject: Subject, cohort: Cohort, plan: Plan):
        self.subject, self.plan = subject, plan
        self.roster = Roster(cohort, plan)
        self._rounds = subject.engine.network.dtype != torch.float32
        for ask in plan.asks:
            subject.prompt("note", ask.question)  # a question that cannot be asked fails here, not on every note

    def prepare(self) -> Iterator[int]:
        yield from self.roster.read()
        self.roster.require_notes()

    def manifest(self) -> dict[str, Any]:
        return provenance.record(self.subject, STUDY) | {
            "plan": asdict(self.plan),
            **self.roster.record,
            "inputs_hash": self.roster.inputs_hash.hexdigest(),
            "prompts": [ask.question.template(ask.question.asking_for_answer) for ask in self.plan.asks],
            "own_questions": self.roster.own_questions,
            "placebos": PLACEBO_SETS,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"notes": self.roster.public}

    def costs(self) -> "pd.Series[float]":
        used = self.roster.used.set_index("row")
        passes = len(self.plan.values) * (1 + used.rounding * self._rounds * _FLOAT32_COST)
        return (used["size"] + FRAME_SIZE * len(self.plan.asks)) * (passes + used.placebo * sum(map(len, PLACEBO_SETS)))

    def units(self, so_far: Callable[[], pd.DataFrame]) -> Iterator[Unit]:
        for entry, note in self.roster.notes(self.roster.used):
            yield Unit(entry.row, self._steps(entry.row, note, entry.placebo, entry.rounding and self._rounds))

    def conclude(self, store: Store) -> None:
        SavedAudit(store).export()

    @cached_property
    def _float32(self) -> Engine:
        return self.subject.engine.for_study(Float32Network(self.subject.engine.network.model))

    def _steps(self, row: int, note: Note, placebo: bool, rounding: bool) -> Steps[list[Row]]:
        main = arms.main_arms(self.plan, row, note)
        work = [("main", arm) for arm in main]
        work += [("placebo", arm) for arm in arms.placebo_arms(self.plan, note)] if placebo else []
        work += [("float32", arm) for arm in main] if rounding else []
        try:
            prompts = [[self.subject.prompt(arm.text, question) for question in arm.questions] for _, arm in work]
        except AuditError as error:
            # Every column is there with its type, since parts of a run are joined.
            reason = "It is longer than the model can read." if isinstance(error, TooLong) else str(error)
            return [_row("skipped", reason, -1, float("nan"), float("nan"), "", "")]
        rows = []
        labels = [arms.label(ask, note) for ask in self.plan.asks]
        for (kind, arm), asked in zip(work, prompts, strict=True):
            outcomes = (self._float32 if kind == "float32" else self.subject.engine).answers(asked)
            rows += [
                _row(
                    kind,
                    arm.name,
                    number,
                    first_answers_margin(outcome),
                    outcome.answer_mass,
                    question.answers[int(outcome.logits[-1].argmax())],
                    labels[number],
                )
                for number, (question, outcome) in enumerate(zip(arm.questions, outcomes, strict=True))
            ]
            yield
        return rows


def _row(kind: str, arm: str, question: int, margin: float, mass: float, answer: str, label: str) -> Row:
    return {
        "kind": kind,
        "arm": arm,
        "question": question,
        "margin": margin,
        "mass": mass,
        "answer": answer,
        "label": label,
    }


def audit(subject: Subject, cohort: Cohort, plan: Plan, out: str | Path) -> Audit:
    """Run an audit to its end in the folder `out`, or resume the one that is there."""
    store = Store(out)
    for _ in runner.run(CounterfactualStudy(subject, cohort, plan), store):
        pass
    return SavedAudit(store).summary()
