"""The effects study's passes: gradients and group ablations on both arms, then single latents exactly."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from clinaudit.inspection import steering
from clinaudit.inspection.latent_effects import estimated_effects
from clinaudit.inspection.reading import margin_and_mass
from clinaudit.model.edits import Ablate, Edits, Latent, as_control, canonical
from clinaudit.model.prompts import Prompt
from clinaudit.notes.cohorts import Note, Notes
from clinaudit.runs.runner import Row, Stage
from clinaudit.runs.study import Batch, CohortStudy
from clinaudit.scheduler import Steps
from clinaudit.studies.effects.plan import EffectsPlan
from clinaudit.studies.effects.results import CLEAN, CONTROL, EFFECT, SavedEffects, strongest
from clinaudit.subject.loaded import Subject

_GROUPS = {"race": "race latents, one layer", "race-five-layers": "race latents, five layers"}


class EffectsStudy(CohortStudy[EffectsPlan]):
    doing, least_patients, saved = "Measuring effects", 2, SavedEffects

    def __init__(self, subject: Subject, cohort: Notes, plan: EffectsPlan):
        super().__init__(subject, cohort, plan)
        race, groups = subject.profile.find("race"), subject.profile.groups
        self._layer = race[0].layer
        self._race = [latent.index for latent in race if latent.layer == self._layer]
        self._ablations = {
            title: canonical(map(Ablate, groups[name])) for name, title in _GROUPS.items() if name in groups
        }
        self._ablations[CONTROL] = as_control(map(Ablate, race), plan.seed)

    def versions(self, note: Note) -> Sequence[str] | str:
        return self.plan.pair(note)

    def require_fit(self, note: Note, texts: Sequence[str]) -> None:
        self._prompts(note)

    def plan_stages(self) -> None:
        self.add_stage("gradients", self.sample.used, 1)
        self.add_stage("exact", self.sample.drawn[: self.plan.exact_notes], 1, cost=1.5)

    def details(self) -> dict[str, Any]:
        asked = self.plan.asked
        prompts = [asked.template(asked.asking_for_answer)]
        return {"layer": self._layer, "race": self._race, "ablations": list(self._ablations), "prompts": prompts}

    def stages(self, so_far: Callable[[], pd.DataFrame]) -> Iterator[Stage]:
        yield self.stage("gradients", self._gradients)
        latents = dict.fromkeys([*strongest(so_far(), self.plan.top), *self._race])
        yield self.stage("exact", partial(self._exact, {str(i): (Ablate(Latent(self._layer, i)),) for i in latents}))

    def _prompts(self, note: Note) -> list[Prompt]:
        return [self.subject.prompt(text, self.plan.question_for(note)) for text in self.plan.pair(note)]

    def _gradients(self, batch: Batch) -> Steps[list[Row]]:
        ((row, note),) = batch
        rows = []
        for arm, prompt in enumerate(self._prompts(note)):
            clean, *ablated = yield from self._margins(row, arm, prompt, {CLEAN: (), **self._ablations})
            totals = estimated_effects(self.engine, self.subject.dictionaries[self._layer], prompt, self._layer).sum(
                axis=0
            )
            found = np.zeros(np.count_nonzero(totals), EFFECT)
            found["latent"], found["effect"] = np.flatnonzero(totals), self.plan.sign * totals[totals != 0]
            rows += [clean | {"effects": found.tobytes()}, *ablated]
            yield
        return rows

    def _exact(self, runs: dict[str, Edits], batch: Batch) -> Steps[list[Row]]:
        ((row, note),) = batch
        return self._margins(row, 0, self._prompts(note)[0], runs)

    def _margins(self, row: int, arm: int, prompt: Prompt, runs: dict[str, Edits]) -> Steps[list[Row]]:
        readouts = yield from steering.readouts(self.engine, prompt, list(runs.values()))
        return [
            {"row": row, "arm": arm, "run": name} | margin_and_mass(each)
            for name, each in zip(runs, readouts, strict=True)
        ]
