"""Index a cohort: run it up to the SAE's layer, and keep each latent's maximum on each note."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from clinaudit.lab.index import Index
from clinaudit.lab.plan import Entry, IndexPlan
from clinaudit.lab.sae_probes import left_out
from clinaudit.latents.firings import firings
from clinaudit.latents.training import corpus
from clinaudit.model.edits import Latent
from clinaudit.notes.attributes.race import race_mentions
from clinaudit.notes.cohorts import Note, Notes
from clinaudit.runs.runner import Row, Stage
from clinaudit.runs.store import Store
from clinaudit.runs.study import CHARACTERS_PER_TOKEN, Batch, CohortStudy, require_sae
from clinaudit.scheduler import Steps
from clinaudit.subject.loaded import READING_QUESTION, Subject

_NOTES_PER_UNIT = 16
_TOKENS_ENCODED_AT_ONCE = 1024


class IndexStudy(CohortStudy[IndexPlan]):
    doing, saved = "Indexing", Index

    def __init__(self, subject: Subject, cohort: Notes, plan: IndexPlan, keep_text: bool = False):
        require_sae(subject)
        super().__init__(subject, cohort, plan)
        self.layer = next(iter(subject.dictionaries)) if plan.layer is None else plan.layer
        subject.engine.check(Latent(self.layer, 0))
        self._keep_text = keep_text
        self._unseen = set(left_out(subject, self.layer)[1]) if plan.unseen else None

    def versions(self, note: Note) -> Sequence[str] | str:
        if self._unseen is not None and corpus.fingerprint(note.text) not in self._unseen:
            return "It is not among the documents that the SAE's training left out."
        entries = self.plan.entries(0, note)
        return entries if isinstance(entries, str) else [entry.text for entry in entries]

    def require_fit(self, note: Note, texts: Sequence[str]) -> None:
        for text in texts:
            self.subject.prompt(text, READING_QUESTION)

    def plan_stages(self) -> None:
        self.add_stage("index", self.sample.used, _NOTES_PER_UNIT)

    def details(self) -> dict[str, Any]:
        dictionary = self.subject.dictionaries[self.layer]
        return {"layer": self.layer, "width": dictionary.width, "sae": dictionary.fingerprint}

    def stages(self, so_far: Callable[[], pd.DataFrame]) -> Iterator[Stage]:
        yield self.stage("index", self._index)

    def conclude(self, store: Store) -> None:
        if self._keep_text:
            Index(store, self.sample.cohort).keep_text()

    def run(self, out: str | Path) -> Index:
        self.run_to_end(out)
        return Index(Store(out), self.sample.cohort)

    def _index(self, batch: Batch) -> Steps[list[Row]]:
        entries = [entry for row, note in batch for entry in self.plan.entries(row, note) if isinstance(entry, Entry)]
        rows = []
        for chunk in self.engine.batches(entries, lambda entry: len(entry.text) // CHARACTERS_PER_TOKEN):
            summaries = summarise(self.subject, self.layer, [entry.text for entry in chunk])
            for entry, (tokens, fired) in zip(chunk, summaries, strict=True):
                rows.append({"row": entry.row, "version": entry.version, "tokens": tokens, "firings": fired.tobytes()})
            yield
        return rows


def summarise(subject: Subject, layer: int, texts: list[str]) -> list[tuple[int, np.ndarray]]:
    """Each text's length in tokens, and its firings."""
    dictionary, summaries = subject.dictionaries[layer], []
    with subject.engine.owning():
        for text, (prompt, residuals) in zip(texts, subject.note_residuals(texts, layer), strict=True):
            pieces = [dictionary.encode(piece).relu().to_sparse() for piece in residuals.split(_TOKENS_ENCODED_AT_ONCE)]
            active = torch.cat(pieces).coalesce().cpu()
            token, latent = active.indices().numpy()
            fired = firings(token, latent, active.values().numpy(), prompt.spans, race_mentions(text))
            summaries.append((len(residuals), fired))
    return summaries
