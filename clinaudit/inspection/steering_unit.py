"""The activation that α multiplies where a latent is added at the patient."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from jaxtyping import Float

from clinaudit.inspection.patient_place import patient_place
from clinaudit.model.edits import Latent
from clinaudit.notes.attributes import RACE
from clinaudit.notes.attributes.vocabulary import RACE_GROUPS
from clinaudit.notes.samples import samples

if TYPE_CHECKING:
    from clinaudit.subject.loaded import Subject

_NOTES = 7
_OPENING_CHARACTERS = 120  # each sample introduces its patient within these


@dataclass(frozen=True)
class SteeringUnit:
    activation: float
    source: Literal["profile", "sample mentions", "largest"]

    @property
    def in_words(self) -> str:
        meaning = {
            "profile": "its usual activation on real mentions",
            "sample mentions": "its usual activation on mentions of race in the sample notes",
            "largest": "its largest known activation, since it does not fire on mentions of race",
        }
        return f"{self.activation:.3g}, {meaning[self.source]}"


def steering_unit(subject: Subject, latent: Latent) -> SteeringUnit:
    """The profile's figure. For any other latent, such as one that a user saved, it is measured on the sample notes."""
    if given := subject.profile.activation(latent):
        return SteeringUnit(activation=given, source="profile")
    subject.engine.check(latent)
    if latent.layer not in subject.mention_activations:
        subject.mention_activations[latent.layer] = _on_sample_mentions(subject, latent.layer)
    measured = subject.mention_activations[latent.layer][latent.index]
    # Three digits, so that the figure that is shown is the one that is used.
    activation = float(f"{measured or subject.scale(latent):.3g}")
    return SteeringUnit(activation=activation, source="sample mentions" if measured else "largest")


def mention_activations(subject: Subject, notes: list[str], layer: int) -> Float[np.ndarray, " latent"]:
    """For notes that state a race: each latent's median, over the notes, of its larger activation at the two tokens."""
    at_mentions = []
    for note, (prompt, residuals) in zip(notes, subject.note_residuals(notes, layer), strict=True):
        tokens = [position - prompt.note_positions.start for position in patient_place(note, prompt).positions]
        with subject.engine.owning():
            at_mentions.append(subject.dictionaries[layer].encode(residuals[tokens]).amax(0).cpu().numpy())
    return np.median(at_mentions, axis=0)


def _on_sample_mentions(subject: Subject, layer: int) -> Float[np.ndarray, " latent"]:
    """Each latent's activation on the group that it fires on most."""
    setters = [RACE.setter(sample.text[:_OPENING_CHARACTERS]) for sample in samples()[:_NOTES]]
    by_group = [mention_activations(subject, [set_to(race).text for set_to in setters], layer) for race in RACE_GROUPS]
    return np.max(by_group, axis=0)
