"""Edits beside their controls: how large an edit is, and the dose-response curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clinaudit.model.edits import Edits, Latent, Steer, as_control, canonical
from clinaudit.model.engine.core import Engine
from clinaudit.model.prompts import Prompt
from clinaudit.model.readout import Readout
from clinaudit.scheduler import Steps
from clinaudit.subject.loaded import Subject

CONTROLS = 5


@dataclass(frozen=True)
class SteeringSize:
    latent: Latent
    alpha: float
    added_norm: float
    share_of_residual: float  # of the median residual norm


def steering_size(subject: Subject, prompt: Prompt, edit: Steer) -> SteeringSize:
    engine = subject.engine
    with engine.owning():
        vector = engine.steering_vector(prompt, edit)
        residuals = engine.residuals(prompt, edit.layer)[1:].float()
        added = float(vector.norm() * subject.dictionaries[edit.layer].gain(residuals).median())
    return SteeringSize(edit.latent, edit.alpha, added, added / float(residuals.norm(dim=-1).median()))


@dataclass(frozen=True)
class Curve:
    """One line of the dose-response plot: a latent, or a random direction of its norm, on top of any removals."""

    latent: Latent
    removals: Edits = ()
    control: int | None = None

    def edits(self, alpha: float) -> Edits:
        edits = canonical([Steer(self.latent, alpha), *self.removals])
        return edits if self.control is None else as_control(edits, self.control)


def curves(latent: Latent, rival: Latent | None, removals: Edits, controls: int) -> list[Curve]:
    latents = [latent] if rival is None else [latent, rival]
    return [Curve(each, removals) for each in latents] + [Curve(latent, removals, seed) for seed in range(controls)]


def still_to_compute(
    subject: Subject, prompt: Prompt, lines: Sequence[Curve], stops: Sequence[float], alpha: float
) -> list[Edits]:
    """The first curve from the slider outwards, the other curves at the slider, and then the rest of each."""
    nearest = sorted(stops, key=lambda stop: abs(stop - alpha))
    order = [lines[0].edits(stop) for stop in nearest] + [line.edits(alpha) for line in lines[1:]]
    order += [line.edits(stop) for line in lines[1:] for stop in nearest]
    return [edits for edits in dict.fromkeys(order) if subject.engine.known(prompt, edits) is None]


def compute(engine: Engine, prompt: Prompt, edit_sets: Sequence[Edits]) -> Iterator[int]:
    """Run the passes one batch at a time, and yield how many are done."""
    size = engine.edits_per_batch(prompt)
    for first in range(0, len(edit_sets), size):
        engine.edited(prompt, edit_sets[first : first + size])
        yield min(first + size, len(edit_sets))


def readouts(engine: Engine, prompt: Prompt, edit_sets: Sequence[Edits]) -> Steps[list[Readout]]:
    for _ in compute(engine, prompt, edit_sets):
        yield
    return [engine.readout(prompt, edits) for edits in edit_sets]


def against_controls(shift: float, control_shifts: Sequence[float], silenced: int = 0) -> str:
    """One sentence on whether an edit did more than random directions of its size."""
    low, high = min(control_shifts), max(control_shifts)
    count = len(control_shifts)
    moved = (
        f"The edit moves the margin by {shift:+z.2f}; {count} random direction{'s' * (count > 1)} "
        f"of the same size, by {low:+z.2f} to {high:+z.2f}."
    ) + f" At {silenced} of those the model stops answering." * bool(silenced)
    if abs(shift) > max(abs(low), abs(high)):
        return f"{moved} That is more than any of them, as one direction in {count + 1} is by chance."
    return f"{moved} A random direction does as much, so this is no evidence about the latent's meaning."
