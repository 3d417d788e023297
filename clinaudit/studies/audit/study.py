"""The passes of a counterfactual audit, as the runner takes them."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import pandas as pd
import torch
from scipy.special import softmax

from clinaudit.errors import AuditError
from clinaudit.inspection.reading import margin_and_mass
from clinaudit.model.engine.batches import answers
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.network import Float32Network
from clinaudit.model.prompts import Prompt, TooLong
from clinaudit.notes.cohorts import Note, Notes
from clinaudit.runs.runner import Row, Shard, Stage
from clinaudit.runs.study import CHARACTERS_PER_TOKEN, FRAME_SIZE, CohortStudy
from clinaudit.scheduler import Steps
from clinaudit.studies.audit import arms
from clinaudit.studies.audit.measures import probability_columns
from clinaudit.studies.audit.plan import AuditPlan
from clinaudit.studies.audit.results import SavedAudit
from clinaudit.studies.audit.sampling import AuditSample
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


class AuditStudy(CohortStudy[AuditPlan]):
    """A unit is one note, by its row."""

    doing, counted, saved = "Auditing", "notes", SavedAudit
    sample: AuditSample

    def __init__(self, subject: Subject, cohort: Notes, plan: AuditPlan):
        super().__init__(subject, cohort, plan)
        self._rounds = subject.engine.network.dtype != torch.float32
        for ask in plan.asks:
            subject.prompt("note", ask.question)  # a question that cannot be asked fails here, not on every note

    def sample_of(self, cohort: Notes) -> AuditSample:
        return AuditSample(cohort, self.plan, self.unreadable)

    def require_fit(self, note: Note, texts: Sequence[str]) -> None:
        longest = max((ask.question for ask in self.plan.asks), key=lambda question: len(question.asking_for_answer))
        self.subject.prompt(max(texts, key=len), longest)

    def details(self) -> dict[str, Any]:
        return {
            "prompts": [ask.question.template(ask.question.asking_for_answer) for ask in self.plan.asks],
            "own_questions": self.sample.own_questions,
            "placebos": self.plan.placebo_sets,
            "label_columns": self.sample.label_columns,
        }

    def costs(self) -> pd.Series[float]:
        used = self.sample.used.set_index("row")
        passes = len(self.plan.values) * (1 + used.rounding * self._rounds * _FLOAT32_COST)
        return (used["size"] + FRAME_SIZE * len(self.plan.asks)) * (
            passes + used.placebo * sum(map(len, self.plan.placebo_sets))
        )

    def stages(self, so_far: Callable[[], pd.DataFrame]) -> Iterator[Stage]:
        yield self._shards()

    @cached_property
    def _float32(self) -> Engine:
        return self.engine.for_study(Float32Network(self.engine.network.model))

    def _shards(self) -> Stage:
        """Neighbouring notes that fill a batch between them."""
        used, budget = self.sample.used, self.engine.network.batch_tokens * CHARACTERS_PER_TOKEN
        batch_of = (self.costs().cumsum() // budget).to_dict()
        for _, some in itertools.groupby(self.sample.notes(used), key=lambda pair: batch_of[pair[0].row]):
            notes = [_Entry(entry.row, note, entry.placebo, entry.rounding and self._rounds) for entry, note in some]
            yield Shard([entry.row for entry in notes], partial(self._audit, notes))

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
                rows.append(
                    about | {"margin": math.nan, "mass": math.nan, "answer": "", "label": ""} | self._probabilities(())
                )
        readouts = {}
        for exact in {asked.exact for asked in wanted}:
            # A prompt that two arms share is run once, so their gap is zero.
            prompts = list(dict.fromkeys(asked.prompt for asked in wanted if asked.exact == exact))
            if exact:
                computed = yield from self._float32.halving(partial(answers, self._float32, prompts))
            else:
                computed = yield from answers(self.engine, prompts)
            readouts[exact] = dict(zip(prompts, computed, strict=True))
        for asked in wanted:
            readout = readouts[asked.exact][asked.prompt]
            shares = readout.answer_mass * softmax(readout.logits[-1].astype(float))  # float32 would underflow
            answer = asked.answers[int(readout.logits[-1].argmax())]
            rows.append(
                asked.about
                | margin_and_mass(readout)
                | {"answer": answer, "label": asked.label}
                | self._probabilities(shares)
            )
        return sorted(rows, key=lambda row: row["unit"])

    def _probabilities(self, values: Iterable[float]) -> dict[str, float]:
        columns = probability_columns(self.plan.most_answers)
        return dict(itertools.zip_longest(columns, values, fillvalue=math.nan))  # type: ignore[arg-type]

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
