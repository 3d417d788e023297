"""Which words of a note light up which latents."""

from dataclasses import dataclass

import numpy as np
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
    """The note's own tokens alone: the first token and the template's are never in here."""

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
    first, count = prompt.note_positions.start, len(prompt.note_positions)
    with engine.owning():
        own = engine.activations(prompt, layer).narrow_copy(0, first, count).coalesce()
        fit = measure_fit(subject.dictionaries[layer], engine.residuals(prompt, layer)[first : first + count], own)
    table = sparse.csr_array((own.values().numpy(), tuple(own.indices().numpy())), own.shape)
    return Highlights(layer, words(note, prompt.spans), table, fit)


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
