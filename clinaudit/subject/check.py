"""`clinaudit check`: whether the user's model gives numbers that can be trusted, on the user's own device."""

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
from clinaudit.subject.self_tests import SelfTest, run_self_tests
from clinaudit.tgs.routing import margins

# In logits, at the worst layer. On SmolLM2-1.7B, passes that agree to four decimals in float32 differ in
# bfloat16 by a tenth at the output and a third in the middle, where the lens's margins are larger.
TOLERANCE = {torch.float32: 0.005, torch.bfloat16: 0.6}
_NOTES = 2
_NOTES_FOR_FIT = 4


@dataclass(frozen=True)
class ParityRow:
    """One prompt and set of edits, run by the engine and by TransformerLens."""

    name: str
    margin: float
    reference_margin: float
    largest_lens_difference: float
    tolerance: float
    passed: bool


@dataclass(frozen=True)
class Check:
    comparisons: list[ParityRow]
    tests: list[SelfTest]
    fits: dict[int, Fit]  # by the SAE's layer
    passed: bool


def reference_for(subject: Subject) -> Reference:
    saes = {layer: dictionary.sae for layer, dictionary in subject.dictionaries.items()}
    return Reference(subject.engine.network.model, saes, subject.profile.z_max_counts_first_token)


def check(subject: Subject) -> Check:
    comparisons = list(_compare_with_reference(subject))
    tests = run_self_tests(subject, TOLERANCE[subject.engine.network.dtype])
    fits = {layer: subject.sample_fit(layer, count=_NOTES_FOR_FIT) for layer in subject.dictionaries}
    verdicts = [
        *(row.passed for row in comparisons),
        *(test.passed for test in tests),
        *(not fit.poor for fit in fits.values()),
    ]
    return Check(comparisons=comparisons, tests=tests, fits=fits, passed=all(verdicts))


def _compare_with_reference(subject: Subject) -> Iterator[ParityRow]:
    reference = reference_for(subject)
    # The reference computes in the weights' dtype, which may be coarser than the engine's.
    tolerance = TOLERANCE[subject.engine.network.model.dtype]
    for sample in samples()[:_NOTES]:
        prompt = subject.prompt(sample.text, parse_question(sample.question))
        for name, edits in _edit_sets(subject, prompt):
            ours = margins(subject.engine.readout(prompt, edits).logits, 0)
            with subject.engine.owning():
                theirs = margins(reference.run(prompt.ids, prompt.answer_ids, edits).lens.numpy(), 0)
            worst = float(abs(ours - theirs).max())
            yield ParityRow(
                name=f"{sample.title}, {name}",
                margin=float(ours[-1]),
                reference_margin=float(theirs[-1]),
                largest_lens_difference=worst,
                tolerance=tolerance,
                passed=worst <= tolerance,
            )


def _edit_sets(subject: Subject, prompt: Prompt) -> Iterator[tuple[str, Edits]]:
    yield "unedited", ()
    if not subject.dictionaries:
        return
    active = [_most_active(subject, prompt, layer) for layer in subject.dictionaries]
    steered = subject.profile.lead("black") or active[0]
    yield "steered", (Steer(steered, subject.profile.strength(steered)),)
    yield "ablated", tuple(Ablate(latent) for latent in active)


def _most_active(subject: Subject, prompt: Prompt, layer: int) -> Latent:
    """Among the tokens that ablation acts on, since ablating a silent latent would test nothing."""
    activations = subject.engine.activations(prompt, layer).to_dense()
    return Latent(layer, int(activations[~subject.engine.outliers(prompt, layer)].sum(0).argmax()))
