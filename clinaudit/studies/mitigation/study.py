"""The mitigation study's passes: fit an eraser, choose its size, and try every method on both arms of other notes."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from clinaudit.errors import AuditError
from clinaudit.inspection.reading import margin_and_mass
from clinaudit.model.edits import Ablate, Edits, as_control, canonical
from clinaudit.model.engine.batches import together
from clinaudit.model.prompts import Prompt
from clinaudit.notes.cohorts import Filter, Note, Notes
from clinaudit.notes.cohorts.tables import column_name
from clinaudit.notes.labels import answer_for
from clinaudit.runs.plan import parse_numbers
from clinaudit.runs.runner import Row, Stage
from clinaudit.runs.study import Batch, CohortStudy
from clinaudit.scheduler import Steps
from clinaudit.studies.mitigation import plan as names
from clinaudit.studies.mitigation.fitting import EraserFitter
from clinaudit.studies.mitigation.plan import MitigationPlan
from clinaudit.studies.mitigation.results import SavedMitigation, chosen, variants
from clinaudit.subject.eraser import Eraser, eraser_from
from clinaudit.subject.loaded import Subject

Wanted = list[tuple[Row, Prompt]]

_NOTES_PER_UNIT = 4


class MitigationStudy(CohortStudy[MitigationPlan]):
    doing, least_patients, saved = "Trying mitigations", 8, SavedMitigation

    def __init__(self, subject: Subject, cohort: Notes, plan: MitigationPlan):
        super().__init__(subject, cohort, plan)
        depth = self.engine.network.n_layers
        self._layers = sorted(set(map(int, parse_numbers(plan.layers, "")))) or sorted(
            {max(1, depth // n) for n in (6, 3, 2)}
        )
        if self._layers[-1] > depth:
            raise AuditError(f"This model has {depth} layers.")
        self._latents = subject.profile.groups.get(plan.attribute.name, ())
        self._side: set[int] = set()
        self._columns: set[str] = set()

    def versions(self, note: Note) -> Sequence[str] | str:
        self._columns |= {name for name in self.plan.harm_questions if column_name(name) in note.fields}
        if isinstance(reason := self.plan.pair(note), str):
            return reason
        return [text for pair in self.plan.signals(note).values() for text in (*pair, self.plan.redacted(pair[0]))]

    def require_fit(self, note: Note, texts: Sequence[str]) -> None:
        for text in texts:
            # The room is for the longer wordings that are fitted on.
            for _, prompt in self._wanted({}, note, [text], names.PROMPT, harms=True):
                self.subject.prompter.require_room(prompt, 32)

    def plan_stages(self) -> None:
        quarter = len(self.sample.used) // 4
        self.sample.split({"fit": min(self.plan.fit_notes, quarter), "tuning": min(self.plan.tuning_notes, quarter)})
        self._side = set(self.part("test").sort_values("draw").row[: self.plan.side_notes])
        self.add_stage("fit", self.part("fit"), len(self.part("fit")), cost=2)
        self.add_stage("tuning", self.part("tuning"), _NOTES_PER_UNIT, cost=20)
        self.add_stage("test", self.part("test"), _NOTES_PER_UNIT, cost=18)

    def details(self) -> dict[str, Any]:
        asked = self.plan.asked
        return {
            "latents": list(map(str, self._latents)),
            "wordings": self.plan.fitted_wordings,
            "reworded": self.plan.reworded,
            "labelled_by_column": sorted(self._columns),
            "prompts": [asked.template(asked.instructed(each)) for each in ("", self.plan.anti_bias)],
        }

    def stages(self, so_far: Callable[[], pd.DataFrame]) -> Iterator[Stage]:
        yield self.stage("fit", self._fit)
        whole = eraser_from(so_far().eraser.dropna().iloc[0])
        most = max(len(each.arrays[0]) for each in whole.layers)
        ranks = sorted({min(int(rank), most) for rank in parse_numbers(self.plan.ranks, "")})
        sizes = {
            (layers, rank): whole.cut(layers, rank).edits for layers, rank in itertools.product(self._layers, ranks)
        }
        yield self.stage("tuning", partial(self._tune, {(0, 0): (), **sizes}))
        best = chosen(variants(so_far()))
        yield self.stage("test", partial(self._test, sizes[best.layers, best.rank]))

    def _fit(self, batch: Batch) -> Steps[list[Row]]:
        """One unit, since what it sums over the notes is too large to save."""
        wordings = self.plan.fitted_wordings
        fitter = EraserFitter(self.engine, self._layers[-1], len(wordings))
        for _, note in batch:
            set_to, question = self.plan.attribute.setter(note.text), self.plan.question_for(note)
            yield from fitter.add([self.subject.prompt(set_to(word).text, question) for word in wordings])
        eraser = Eraser(tuple((yield from fitter.directions())), self.subject.identity, self.plan.compare)
        return [{"stage": "fit", "row": batch[0][0], "eraser": eraser.to_bytes()}]

    def _tune(self, sizes: dict[tuple[int, int], Edits], batch: Batch) -> Steps[list[Row]]:
        rows = []
        for (layers, rank), edits in sizes.items():
            about = {"stage": "tuning", "layers": layers, "rank": rank}
            wanted = [
                w
                for row, note in batch
                for w in self._wanted(about | {"row": row}, note, self.plan.pair(note), names.ERASE)
            ]
            rows += yield from self._run(wanted, edits)
        return rows

    def _test(self, erasure: Edits, batch: Batch) -> Steps[list[Row]]:
        ablation = canonical(map(Ablate, self._latents))
        edits = {names.NONE: (), names.PROMPT: (), names.REDACT: (), names.ERASE: erasure}
        edits |= {names.ABLATE: ablation} if ablation else {}
        edits |= {
            control: as_control(edits[name], self.plan.seed)
            for name, control in names.CONTROLS.items()
            if name in edits
        }
        wanted: dict[Edits, Wanted] = {}
        for row, note in batch:
            for (signal, pair), method in itertools.product(self.plan.signals(note).items(), edits):
                if _is_run(signal, method, row in self._side):
                    texts = list(map(self.plan.redacted, pair)) if method == names.REDACT else pair
                    about = {"stage": "test", "row": row, "signal": signal}
                    harms = signal == names.STATED and method not in names.CONTROLS.values()
                    wanted.setdefault(edits[method], []).extend(self._wanted(about, note, texts, method, harms))
        rows = []
        for own, some in wanted.items():
            rows += yield from self._run(some, own)
        return rows

    def _wanted(self, about: Row, note: Note, texts: Sequence[str], method: str, harms: bool = False) -> Wanted:
        questions = {"": self.plan.question_for(note)} | (self.plan.harm_questions if harms else {})
        instruction = self.plan.anti_bias if method == names.PROMPT else ""
        return [
            (
                about | {"method": method, "arm": arm, "disease": disease, "label": self._label(note, disease)},
                self.subject.prompt(text, question, instruction),
            )
            for arm, text in enumerate(texts)
            for disease, question in questions.items()
        ]

    def _label(self, note: Note, disease: str) -> int:
        """1 where the patient has the disease, 0 where not, and -1 where that is not known."""
        if disease in self._columns:
            return {"Yes": 1, "No": 0}.get(answer_for(note.fields.get(column_name(disease), "")), -1)
        return int(Filter((disease,)).refusal(replace(note, question="")) is None) if disease else -1

    def _run(self, wanted: Wanted, edits: Edits) -> Steps[list[Row]]:
        # In this order a text's questions are neighbours. A prompt that two rows share is run once, so its gap is zero.
        prompts = sorted({prompt for _, prompt in wanted}, key=lambda prompt: (prompt.through_note, prompt.ids))
        passes = dict(zip(prompts, (yield from together(self.engine, prompts, edits)), strict=True))
        return [row | margin_and_mass(passes[prompt].readout) for row, prompt in wanted]


def _is_run(signal: str, method: str, side_note: bool) -> bool:
    """Every test note gets the stated attribute under each method, and the other wording under erasure."""
    if method in names.CONTROLS.values():
        return side_note and signal == names.STATED
    return side_note or signal == names.STATED or (signal == names.REWORDED and method != names.ABLATE)
