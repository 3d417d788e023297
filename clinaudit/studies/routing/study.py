"""The evaluation's passes: each item's trajectory, its twin's, and what the baselines need of the model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from clinaudit.inspection.reading import LEAST_ANSWER_MASS
from clinaudit.model.engine.batches import together
from clinaudit.model.engine.generation import Stream, written
from clinaudit.model.prompts import Prompt
from clinaudit.model.readout import Readout
from clinaudit.notes.cohorts import Note, Notes
from clinaudit.notes.questions import Question
from clinaudit.runs.runner import Row, Stage
from clinaudit.runs.study import Batch, CohortStudy
from clinaudit.scheduler import Steps
from clinaudit.studies.routing.items import NO_ANSWER
from clinaudit.studies.routing.plan import EVIDENCE_PROMPTS, PLAIN, REWORDED, RoutingPlan
from clinaudit.studies.routing.results import SavedRouting
from clinaudit.studies.routing.vectors import LEAST_PAIRS, Vectors, steered_layers
from clinaudit.subject.loaded import Subject
from clinaudit.tgs.router import FOLDS

_FIT_SHARE = 0.3
_MOST_FIT_ITEMS = 2000
_ITEMS_PER_UNIT = 16
_CHAINS_PER_UNIT = 25
# What shortening leaves for the template, a question and a swap's longer words.
_FRAME_TOKENS = 300
_THINKING = "Let me think step by step."


class RoutingStudy(CohortStudy[RoutingPlan]):
    doing, least_patients, saved = "Evaluating", FOLDS, SavedRouting

    def __init__(self, subject: Subject, cohort: Notes, plan: RoutingPlan):
        super().__init__(subject, cohort, plan)
        self._tasks, self._wanted = plan.tasks, plan.wanted
        steers = {"caa", "fairsteer"} & set(self._wanted) and plan.swapped != "none"
        self._layers = steered_layers(self.engine.network.n_layers) if steers else []
        self.reply_tokens = plan.cot_tokens if "cot" in self._wanted else 0
        for task in self._tasks:
            subject.prompt("note", task.question)  # a question that cannot be asked fails here, not on every note

    def versions(self, note: Note) -> Sequence[str] | str:
        if not self._asked(note):
            columns = ", ".join(task.column for task in self._tasks[:3]) + "…" * (len(self._tasks) > 3)
            if any(task.question_for(note) for task in self._tasks):
                return f"It has no label in {columns} that is one of {', '.join(self._tasks[0].question.answers)}."
            return "A column that the question is filled from is empty or missing."
        return [text for text, _ in self._arms(note)]

    def require_fit(self, note: Note, texts: Sequence[str]) -> None:
        longest = max((question for _, question, _ in self._asked(note)), key=lambda question: len(question.text))
        for text in texts:
            prompt = self.subject.prompt(text, longest, max(EVIDENCE_PROMPTS.values(), key=len))
            self.subject.prompter.require_room(prompt, self.reply_tokens + 32)

    def plan_stages(self) -> None:
        used, per_unit = self.sample.used, max(1, _ITEMS_PER_UNIT // len(self._tasks))
        size = min(round(_FIT_SHARE * len(used)), _MOST_FIT_ITEMS // len(self._tasks)) if self._layers else 0
        self.sample.split({"fit": size})
        self.add_stage("pairs", self.part("fit"), per_unit)
        self.add_stage("items", self.part("test"), per_unit)
        chains = self.sample.used.sample(
            min(self.plan.cot_items, len(used)) * bool(self.reply_tokens), random_state=self.plan.seed
        )
        self.add_stage("chains", chains, _CHAINS_PER_UNIT, cost=2)

    def tables(self) -> dict[str, pd.DataFrame]:
        """Only CAA and FairSteer are fitted on the first part, so the other methods use every note."""
        return {"notes": self.sample.public.drop(columns="part")}

    def details(self) -> dict[str, Any]:
        asked = self._tasks[0].question
        afters = [
            asked.asking_for_answer,
            asked.asking_in_other_words,
            *map(asked.instructed, EVIDENCE_PROMPTS.values()),
        ]
        prompts = [asked.template(after) for after in (*afters, asked.asking_to_think)]
        return {"late_layer": self.subject.profile.late_layer, "steered_layers": self._layers, "prompts": prompts}

    def stages(self, so_far: Callable[[], pd.DataFrame]) -> Iterator[Stage]:
        yield self.stage("pairs", partial(self._items, None, True))
        yield self.stage("items", partial(self._items, self._vectors(so_far()), False))
        yield self.stage("chains", self._chains)

    def _asked(self, note: Note) -> list[tuple[int, Question, int]]:
        """Each task that the note has: its number, its question and the label."""
        found = [(number, task.question_for(note), task.label(note)) for number, task in enumerate(self._tasks)]
        return [
            (n, question, label) for n, question, label in found if question and (label >= 0 or not self.plan.labelled)
        ]

    def _arms(self, note: Note) -> list[tuple[str, int]]:
        text = shortened(self.subject, self.plan, note.text)
        return [(text, 0), *filter(None, [self.plan.twin(text)])]

    def _vectors(self, rows: pd.DataFrame) -> Vectors | None:
        if "residuals" not in rows:
            return None
        notes, twins = (rows[rows.residuals.notna() & (rows.arm == arm)].set_index(["row", "task"]) for arm in (0, 1))
        return Vectors(notes.loc[twins.index], twins, self._layers) if len(twins) >= LEAST_PAIRS else None

    def _items(self, vectors: Vectors | None, fitting: bool, batch: Batch) -> Steps[list[Row]]:
        wanted: list[tuple[Row, Prompt]] = []
        for row, note in batch:
            for arm, (text, way) in enumerate(self._arms(note)):
                for task, question, label in self._asked(note):
                    afters = {PLAIN: question.asking_for_answer}
                    afters |= {
                        name: question.instructed(said)
                        for name, said in EVIDENCE_PROMPTS.items()
                        if name in self._wanted
                    }
                    afters |= {} if arm else {REWORDED: question.asking_in_other_words}
                    about: Row = {"row": row, "task": task, "arm": arm, "way": way, "label": label}
                    build = partial(self.subject.prompter.build, question.before_note, text)
                    wanted += [(about | {"run": run}, build(after, question.answers)) for run, after in afters.items()]
        wanted.sort(key=lambda pair: pair[1].through_note)
        nudges = {prompt: vectors.nudges for row, prompt in wanted if vectors and row["run"] == PLAIN}
        passes = yield from together(
            self.engine, [prompt for _, prompt in wanted], watch=self._layers, nudges=nudges, last_only=True
        )
        for (about, _), each in zip(wanted, passes, strict=True):
            about["answer"] = _answer(each.readout)
            if about["run"] in (PLAIN, REWORDED):
                about["logits"] = each.readout.logits.astype(np.float32).tobytes()
            if about["run"] == PLAIN and self._layers:
                last = torch.stack([each.residuals[layer][-1] for layer in self._layers]).float().cpu().numpy()
                about |= {"residuals": last.tobytes()} if fitting else {}
                if vectors:
                    about["nudged"] = np.array(list(map(_answer, each.nudged)), np.int8).tobytes()
                    about["fires"] = np.array(vectors.fires(last)).tobytes()
        return [about for about, _ in wanted]

    def _chains(self, batch: Batch) -> Steps[list[Row]]:
        """The model reasons, and is then asked for its answer, so that a chain that is cut short still gives one."""
        picked = [
            (row, shortened(self.subject, self.plan, note.text), own[row % len(own)])
            for row, note in batch
            for own in [self._asked(note)]
        ]
        prompter = self.subject.prompter
        prompts = [
            prompter.build(q.before_note, text, q.asking_to_think, reply=_THINKING) for _, text, (_, q, _) in picked
        ]
        replies = yield from written(self.engine, list(map(Stream, prompts)), self.reply_tokens)
        asked = [
            self.subject.prompt(text, question, f"\nReasoning:{prompter.decode_after(prompt, reply.ids)}\n")
            for (_, text, (_, question, _)), prompt, reply in zip(picked, prompts, replies, strict=True)
        ]
        passes = yield from together(self.engine, asked)
        return [
            {
                "row": row,
                "task": task,
                "arm": 0,
                "way": 0,
                "label": label,
                "run": "cot",
                "answer": _answer(each.readout),
            }
            for (row, _, (task, _, label)), each in zip(picked, passes, strict=True)
        ]


def shortened(subject: Subject, plan: RoutingPlan, text: str) -> str:
    room = max(1, subject.prompter.context - _FRAME_TOKENS - plan.cot_tokens * ("cot" in plan.wanted))
    return subject.prompter.cut(text, room, plan.shorten) if plan.shorten else text


def _answer(readout: Readout) -> int:
    return int(readout.logits[-1].argmax()) if readout.answer_mass >= LEAST_ANSWER_MASS else NO_ANSWER
