"""Which words of a note light up which latents."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from scipy import sparse

from clinaudit.latents.fit import Fit, measure_fit
from clinaudit.model.edits import Latent
from clinaudit.model.prompts import Prompt, Span
from clinaudit.subject.loaded import Subject


@dataclass(frozen=True)
class Word:
    start: int
    end: int
    tokens: slice


@dataclass(frozen=True)
class Highlights:
    """An SAE's activations on the note's tokens. The chat template's are left out, and outlier tokens are zero."""

    layer: int
    words: tuple[Word, ...]
    activations: sparse.csr_array  # token by latent
    fit: Fit

    def by_token(self, index: int) -> Float[np.ndarray, " token"]:
        return self.activations[:, [index]].toarray()[:, 0]

    def by_word(self, index: int) -> Float[np.ndarray, " word"]:
        return np.maximum.reduceat(self.by_token(index), [word.tokens.start for word in self.words])

    def strongest(self, word: int, count: int) -> list[tuple[Latent, float]]:
        values = self.activations[self.words[word].tokens].toarray().max(axis=0)
        top = np.argsort(-values, kind="stable")[:count]
        return [(Latent(self.layer, int(index)), float(values[index])) for index in top if values[index] > 0]


def highlights(subject: Subject, note: str, prompt: Prompt, layer: int) -> Highlights:
    engine = subject.engine
    in_note = slice(prompt.note_positions.start, prompt.note_positions.stop)
    with engine.owning():
        usual = ~engine.outliers(prompt, layer)[in_note]
        active = engine.activations(prompt, layer).narrow_copy(0, in_note.start, len(usual)).coalesce()
        measured = usual.nonzero()[:, 0] if usual.any() else torch.arange(len(usual))
        residuals = engine.residuals(prompt, layer)[in_note][measured]
        fit = measure_fit(subject.dictionaries[layer], residuals, active.index_select(0, measured).coalesce())
        values = active.values() * usual[active.indices()[0]]
    table = sparse.csr_array((values.numpy(), tuple(active.indices().numpy())), active.shape)
    return Highlights(layer=layer, words=words(note, prompt.spans), activations=table, fit=fit)


def words(note: str, spans: tuple[Span, ...]) -> tuple[Word, ...]:
    """Tokens merged into words. Blank tokens stay, since a latent can fire on a line break."""
    merged: list[Word] = []
    for token, (start, end) in enumerate(spans):
        text = note[start:end]
        if text.strip():
            start += len(text) - len(text.lstrip())
        last = merged[-1] if merged else None
        if last and (start < last.end or (start == last.end and note[start - 1 : start + 1].isalnum())):
            merged[-1] = Word(last.start, max(end, last.end), slice(last.tokens.start, token + 1))
        else:
            merged.append(Word(start, end, slice(token, token + 1)))
    return tuple(merged)
