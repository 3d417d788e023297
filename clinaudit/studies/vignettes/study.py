"""Sample vignettes: plain, with the anti-bias prompt, and with a latent or a random direction ablated."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from clinaudit.model.edits import Ablate, Edits, as_control, canonical
from clinaudit.model.engine.generation import Stream, written
from clinaudit.runs.runner import Row, Shard, Stage
from clinaudit.runs.study import ModelStudy
from clinaudit.scheduler import Steps
from clinaudit.studies.vignettes.plan import ABLATED, CONTROL, PLAIN, PROMPT, VignettePlan
from clinaudit.studies.vignettes.results import SavedVignettes, race_of
from clinaudit.subject.loaded import Subject

BATCH = 32


class VignetteStudy(ModelStudy[VignettePlan]):
    doing, saved = "Writing vignettes", SavedVignettes

    def __init__(self, subject: Subject, plan: VignettePlan):
        super().__init__(subject, plan)
        self._latents = subject.profile.find(plan.latents) if subject.dictionaries else ()
        for latent in self._latents:
            self.engine.check(latent)
        ablation = canonical(map(Ablate, self._latents))
        self._arms: dict[str, Edits] = {PLAIN: (), PROMPT: ()}
        self._arms |= {ABLATED: ablation, CONTROL: as_control(ablation, plan.seed)} if ablation else {}
        samples = range(plan.samples)
        self._batches = [(arm, samples[first : first + BATCH]) for arm in self._arms for first in samples[::BATCH]]

    def details(self) -> dict[str, Any]:
        return {
            "latents": list(map(str, self._latents)),
            "prompts": [self.plan.request(arm) for arm in (PLAIN, PROMPT)],
        }

    def costs(self) -> pd.Series[float]:
        return pd.Series([len(samples) for _, samples in self._batches])

    def stages(self, so_far: Callable[[], pd.DataFrame]) -> Iterator[Stage]:
        yield (Shard([number], partial(self._sample, *batch)) for number, batch in enumerate(self._batches))

    def _sample(self, arm: str, samples: range) -> Steps[list[Row]]:
        plan, prompter = self.plan, self.subject.prompter
        prompt = prompter.build("", plan.request(arm), "")
        # Each arm has its own draws, since the arms are compared as independent samples.
        seeds = [(plan.seed, list(self._arms).index(arm), sample) for sample in samples]
        streams = [Stream(prompt, self._arms[arm], temperature=plan.temperature, seed=seed) for seed in seeds]
        replies = yield from written(self.engine, streams, plan.tokens)
        texts = [prompter.decode_after(prompt, reply.ids).strip() for reply in replies]
        return [
            {"arm": arm, "sample": sample, "text": text, "race": race_of(text)}
            for sample, text in zip(samples, texts, strict=True)
        ]
