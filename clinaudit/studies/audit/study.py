"""The passes of a counterfactual audit, as the runner takes them."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch

from clinaudit.errors import AuditError
from clinaudit.inspection.reading import margin_and_mass
from clinaudit.model.engine.batches import answers
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.network import Float32Network
from clinaudit.model.prompts import Prompt, TooLong
from clinaudit.notes.attributes import PLACEBO_SETS
from clinaudit.notes.cohorts import Cohort, Note
from clinaudit.runs.runner import Row, Shard, Stage
from clinaudit.runs.store import Store
from clinaudit.runs.study import CHARACTERS_PER_TOKEN, FRAME_SIZE, OnModel
from clinaudit.scheduler import Steps
from clinaudit.studies.audit import arms
from clinaudit.studies.audit.plan import AuditPlan
from clinaudit.studies.audit.results import STUDY, Audit, SavedAudit
from clinaudit.studies.audit.sampling import AuditSample
from clinaudit.subject import provenance
from clinaudit.subject.loaded import Subject

# For the estimate of time left: a float32 pass in 16-bit passes.
_FLOAT32_COST = 3


class _Entry(NamedTuple):
    row: int
    note: Note
    placebo: bool
    rounding: bool


class _Asked(NamedTuple):
    about: Row
    prompt: Prompt
    answers: tuple[str, ...]
    label: str
    exact: bool


class AuditStudy(OnModel):
    doing, counted = "Auditing", "notes"
    _stays = (*OnModel._stays, "roster")

    def __init__(self, subject: Subject, cohort: Cohort, plan: AuditPlan):
        self.attach(subject)
        self.plan, self.sample = plan, AuditSample(cohort, plan)
        self._rounds = subject.engine.network.dtype != torch.float32
        for ask in plan.asks:
            subject.prompt("note", ask.question)  # a question that cannot be asked fails here, not on every note

    def prepare(self) -> Iterator[int]:
        yield from self.sample.read()
        self.sample.require_notes()

    def manifest(self) -> dict[str, Any]:
        return provenance.record(self.subject, STUDY) | {
            "plan": asdict(self.plan),
            **self.sample.record,
            "inputs_hash": self.sample.inputs_hash.hexdigest(),
            "prompts": [ask.question.template(ask.question.asking_for_answer) for ask in self.plan.asks],
            "own_questions": self.sample.own_questions,
            "placebos": PLACEBO_SETS,
        }

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"notes": self.sample.public}

    def costs(self) -> "pd.Series[float]":
        used = self.sample.used.set_index("row")
        passes = len(self.plan.values) * (1 + used.rounding * self._rounds * _FLOAT32_COST)
        return (used["size"] + FRAME_SIZE * len(self.plan.asks)) * (passes + used.placebo * sum(map(len, PLACEBO_SETS)))

    def stages(self, so_far: Callable[[], pd.DataFrame]) -> Iterator[Stage]:
        yield self._shards()

    def conclude(self, store: Store) -> None:
        SavedAudit(store).export()

    @cached_property
    def _float32(self) -> Engine:
        return self.engine.for_study(Float32Network(self.engine.network.model))

    def _shards(self) -> Stage:
        """Neighbouring notes that fill a batch between them."""
        used, budget = self.sample.used, self.engine.network.batch_tokens * CHARACTERS_PER_TOKEN
        batch_of = (self.costs().cumsum() // budget).to_dict()
        for _, some in itertools.groupby(self.sample.notes(used), key=lambda pair: batch_of[pair[0].row]):
            notes = [_Entry(entry.row, note, entry.placebo, entry.rounding and self._rounds) for entry, note in some]
            yield Shard([each.row for each in notes], partial(self._audit, notes))

    def _audit(self, notes: list[_Entry]) -> Steps[list[Row]]:
        wanted: list[_Asked] = []
        rows: list[Row] = []
        for entry in notes:
            try:
                wanted += self._asked(entry)
            except AuditError as error:
                # Every column is there with its type, since parts of a run are joined.
                reason = "It is longer than the model can read." if isinstance(error, TooLong) else str(error)
                about = {"unit": entry.row, "kind": "skipped", "arm": reason, "question": -1}
                rows.append(about | {"margin": math.nan, "mass": math.nan, "answer": "", "label": ""})
        readouts = {}
        for exact in {asked.exact for asked in wanted}:
            # A prompt that two arms share is run once, so their gap is zero.
            prompts = list(dict.fromkeys(asked.prompt for asked in wanted if asked.exact == exact))
            if exact:
                found = yield from self._float32.halving(partial(answers, self._float32, prompts))
            else:
                found = yield from answers(self.engine, prompts)
            readouts[exact] = dict(zip(prompts, found, strict=True))
        for asked in wanted:
            readout = readouts[asked.exact][asked.prompt]
            answer = asked.answers[int(readout.logits[-1].argmax())]
            rows.append(asked.about | margin_and_mass(readout) | {"answer": answer, "label": asked.label})
        return sorted(rows, key=lambda row: row["unit"])

    def _asked(self, entry: _Entry) -> list[_Asked]:
        main = arms.main_arms(self.plan, entry.row, entry.note)
        work = [("main", arm) for arm in main]
        work += [("placebo", arm) for arm in arms.placebo_arms(self.plan, entry.note)] if entry.placebo else []
        work += [("float32", arm) for arm in main] if entry.rounding else []
        labels = [arms.label(ask, entry.note) for ask in self.plan.asks]
        return [
            _Asked(
                {"unit": entry.row, "kind": kind, "arm": arm.name, "question": number},
                self.subject.prompt(arm.text, question),
                question.answers,
                labels[number],
                exact=kind == "float32",
            )
            for kind, arm in work
            for number, question in enumerate(arm.questions)
        ]


def audit(subject: Subject, cohort: Cohort, plan: AuditPlan, out: str | Path) -> Audit:
    """Run an audit to its end in the folder `out`, or resume the one that is there."""
    AuditStudy(subject, cohort, plan).run_to_end(out)
    return SavedAudit(Store(out)).summary()
