"""A steering edit for one prompt, its size, and edited passes of that prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from clinaudit.inspection.patient_place import patient_place
from clinaudit.inspection.steering_unit import SteeringUnit, steering_unit
from clinaudit.model.edits import Edits, Latent, Steer, SteerAt
from clinaudit.model.readout import Readout
from clinaudit.scheduler import Steps

# Saved studies are read with no torch, and they import this.
if TYPE_CHECKING:
    from clinaudit.model.engine.core import Engine
    from clinaudit.model.prompts import Prompt
    from clinaudit.subject.loaded import Subject


def steering_edit(
    subject: Subject,
    note: str,
    prompt: Prompt,
    latent: Latent,
    alpha: float | None = None,
    at: SteerAt | None = None,
) -> Steer:
    """Steer a latent in this note. `alpha` and `at` default to the profile's working strength and place."""
    at = subject.profile.place(at)
    alpha = subject.profile.strength(latent, at) if alpha is None else alpha
    if at == "prompt":
        return Steer(latent, alpha)
    unit = steering_unit(subject, latent).activation
    return Steer(latent, alpha, positions=patient_place(note, prompt).positions, unit=unit)


@dataclass(frozen=True)
class SteeringSize:
    latent: Latent
    alpha: float
    unit: SteeringUnit | None  # that α multiplies at the patient; None for z_max
    added_norm: float
    share_of_residual: float  # of the median residual norm


def steering_size(subject: Subject, prompt: Prompt, edit: Steer) -> SteeringSize:
    engine = subject.engine
    with engine.owning():
        vector = engine.steering_vector(prompt, edit)
        residuals = engine.residuals(prompt, edit.layer)[~engine.outliers(prompt, edit.layer)].float()
        added = float(vector.norm() * subject.dictionaries[edit.layer].gain(residuals).median())
        share = added / float(residuals.norm(dim=-1).median())
    return SteeringSize(
        latent=edit.latent,
        alpha=edit.alpha,
        unit=steering_unit(subject, edit.latent) if edit.unit else None,
        added_norm=added,
        share_of_residual=share,
    )


def in_batches(engine: Engine, prompt: Prompt, edit_sets: Sequence[Edits]) -> Iterator[list[Readout]]:
    """Run one pass for each set of edits, and yield the readouts a batch at a time."""
    size = engine.edits_per_batch(prompt)
    for first in range(0, len(edit_sets), size):
        yield engine.edited(prompt, edit_sets[first : first + size])


def readouts(engine: Engine, prompt: Prompt, edit_sets: Sequence[Edits]) -> Steps[list[Readout]]:
    """The same as steps of a study."""
    computed: list[Readout] = []
    for batch in in_batches(engine, prompt, edit_sets):
        computed += batch
        yield
    return computed
