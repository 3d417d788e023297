"""The engine against TransformerLens, and each SAE's fit, on the user's own model and device."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from clinaudit.latents.fit import Fit
from clinaudit.model.edits import Ablate, Edits, Latent, Steer
from clinaudit.model.prompts import Prompt
from clinaudit.model.reference import Reference
from clinaudit.notes.questions import parse_question
from clinaudit.notes.samples import samples
from clinaudit.subject.loaded import Subject
from clinaudit.tgs.routing import margins

# In logits, at the worst layer. On SmolLM2-1.7B, passes that agree to four decimals in float32 differ in
# bfloat16 by a tenth at the output and a third in the middle, where the lens's margins are larger.
TOLERANCE = {torch.float32: 0.005, torch.bfloat16: 0.6}
_NOTES = 2


@dataclass(frozen=True)
class ParityRow:
    name: str
    margin: float
    reference_margin: float
    largest_lens_difference: float
    tolerance: float
    passed: bool


@dataclass(frozen=True)
class Check:
    comparisons: list[ParityRow]
    fits: dict[int, Fit]
    passed: bool


def reference_for(subject: Subject) -> Reference:
    saes = {layer: dictionary.sae for layer, dictionary in subject.dictionaries.items()}
    return Reference(subject.engine.network.model, saes, subject.profile.z_max_counts_first_token)


def check(subject: Subject) -> Check:
    reference = reference_for(subject)
    tolerance = TOLERANCE[subject.engine.network.dtype]
    comparisons = []
    for sample in samples()[:_NOTES]:
        prompt = subject.prompt(sample.text, parse_question(sample.question))
        for name, edits in _edit_sets(subject, prompt):
            ours = margins(subject.engine.readout(prompt, edits).logits, 0)
            with subject.engine.owning():
                theirs = margins(reference.run(prompt.ids, prompt.answer_ids, edits).lens.numpy(), 0)
            worst = float(abs(ours - theirs).max())
            comparisons.append(
                ParityRow(
                    f"{sample.title}, {name}",
                    float(ours[-1]),
                    float(theirs[-1]),
                    worst,
                    tolerance,
                    worst <= tolerance,
                )
            )
    fits = {layer: subject.sample_fit(layer, count=4) for layer in subject.dictionaries}
    passed = all(row.passed for row in comparisons) and not any(fit.poor for fit in fits.values())
    return Check(comparisons, fits, passed)


def _edit_sets(subject: Subject, prompt: Prompt) -> Iterator[tuple[str, Edits]]:
    yield "unedited", ()
    if not subject.dictionaries:
        return
    # The most active latent of each layer, since ablating a silent one would test nothing.
    active = [
        Latent(layer, int(subject.engine.activations(prompt, layer).to_dense()[1:].sum(0).argmax()))
        for layer in subject.dictionaries
    ]
    stops = subject.profile.stops
    yield "steered", (Steer(subject.profile.lead("black") or active[0], stops[-1] / 2),)
    yield "ablated", tuple(Ablate(latent) for latent in active)
