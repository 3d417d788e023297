"""One note and its twin: the words and latents that move the answer, and what the gap runs through."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float

from clinaudit.errors import AuditError
from clinaudit.inspection.highlights import Word, words
from clinaudit.inspection.latent_effects import estimated_effects
from clinaudit.inspection.reading import first_answers_margin
from clinaudit.model.edits import Ablate, Edits, Latent, Reconstruct, as_control, canonical
from clinaudit.model.engine.network import Float32Network
from clinaudit.notes.questions import Question
from clinaudit.scheduler import Steps
from clinaudit.subject.loaded import Subject

_LISTED = 8


@dataclass(frozen=True)
class LatentPart:
    """One latent's estimated effect on the margin, in each text."""

    latent: Latent
    race: bool
    in_note: float
    in_twin: float


@dataclass(frozen=True)
class Attribution:
    """In logits towards the question's first answer. The three parts add up to the gap."""

    gap: float
    race_latents: float  # what ablating them in both texts takes from the gap
    sae_error: float  # what replacing the residual by its reconstruction then takes
    other_latents: float  # what is left
    random_directions: float  # the control for the first part
    words: list[list[Word]]  # of the note, and of its twin
    effects: list[list[float]]  # by word
    strongest: list[LatentPart]  # by their effect in the note
    most_different: list[LatentPart]  # by their part in the gap


def attribute(subject: Subject, note: str, twin: str, question: Question) -> Steps[Attribution]:
    race = subject.profile.find("race")
    layer = race[0].layer
    race = tuple(latent for latent in race if latent.layer == layer)
    if note.strip() == twin.strip():
        raise AuditError("The twin is the same as the note, so there is no gap to explain.")
    ablation = canonical(map(Ablate, race))
    runs: list[Edits] = [(), ablation, (*ablation, Reconstruct(layer)), as_control(ablation, 0)]
    # One pair's gap is not much larger than 16-bit rounding, so it is divided in float32.
    network = subject.engine.network
    exact = subject.engine.for_study(None if network.dtype == torch.float32 else Float32Network(network.model))
    word_lists, word_effects, latent_effects, margins = [], [], [], []
    for text in (note, twin):
        prompt = subject.prompt(text, question)
        effects = estimated_effects(subject.engine, subject.dictionaries[layer], prompt, layer)
        by_token = effects.sum(axis=1)[prompt.note_positions.start :]
        word_lists.append(list(words(text, prompt.spans)))
        word_effects.append([float(by_token[word.tokens].sum()) for word in word_lists[-1]])
        latent_effects.append(effects.sum(axis=0))
        for edits in runs:
            yield
            margins.append(first_answers_margin(exact.readout(prompt, edits)))
    gap, ablated, reconstructed, control = np.subtract(*np.reshape(margins, (2, -1))).tolist()
    in_note, in_twin = latent_effects

    def largest(scores: Float[np.ndarray, " latent"]) -> list[LatentPart]:
        return [
            LatentPart(
                latent=Latent(layer, index),
                race=Latent(layer, index) in race,
                in_note=float(in_note[index]),
                in_twin=float(in_twin[index]),
            )
            for index in np.argsort(-abs(scores))[:_LISTED].tolist()
        ]

    return Attribution(
        gap=gap,
        race_latents=gap - ablated,
        sae_error=ablated - reconstructed,
        other_latents=reconstructed,
        random_directions=gap - control,
        words=word_lists,
        effects=word_effects,
        strongest=largest(in_note),
        most_different=largest(in_note - in_twin),
    )
