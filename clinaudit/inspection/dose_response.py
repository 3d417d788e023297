"""The dose-response: one note's answer at each steering strength, for a latent, its rival and random directions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from clinaudit.inspection.controls import CONTROLS, ControlledEdit
from clinaudit.inspection.patient_place import PatientPlace, patient_place
from clinaudit.inspection.reading import Answer, read, read_answer
from clinaudit.inspection.steering import steering_edit, steering_size
from clinaudit.inspection.steering_unit import SteeringUnit, steering_unit
from clinaudit.model.edits import Edits, Latent, Steer, SteerAt, as_control, canonical
from clinaudit.model.prompts import Prompt
from clinaudit.model.readout import Readout
from clinaudit.notes.questions import Question
from clinaudit.subject.loaded import Subject
from clinaudit.tgs.routing import RoutingSettings


@dataclass(frozen=True)
class Curve:
    steer: Steer  # at α = 1; for a random direction, `control` is its seed
    answers: tuple[Answer | None, ...]  # by stop; None is not computed yet


@dataclass(frozen=True)
class DoseResponse:
    place: PatientPlace | None  # None for the whole prompt
    unit: SteeringUnit | None  # of the steered latent; None for z_max
    stops: tuple[float, ...]
    removals: Edits  # ablations and erasures, which every point has
    baseline: Answer
    share_per_alpha: float  # of the median residual norm, added at α = 1
    curves: tuple[Curve, ...]  # the steered latent first

    def edits(self, curve: Curve, alpha: float) -> Edits:
        edits = canonical([replace(curve.steer, alpha=alpha), *self.removals])
        return edits if curve.steer.control is None else as_control(edits, curve.steer.control)

    def at(self, alpha: float) -> ControlledEdit | None:
        """The steered latent beside its controls, or None where that stop is not computed yet."""
        stop, steered = self.stops.index(alpha), self.curves[0]
        if (edited := steered.answers[stop]) is None:
            return None
        controls = [curve.answers[stop] for curve in self.curves if curve.steer.control is not None]
        return ControlledEdit(
            edits=self.edits(steered, alpha),
            baseline=self.baseline,
            edited=edited,
            controls=tuple(filter(None, controls)),
            finished=None not in controls,
        )

    @property
    def passes(self) -> int:
        return len({self.edits(curve, stop) for curve in self.curves for stop in self.stops})

    def missing(self, alpha: float = 0) -> list[Edits]:
        """The passes still to run: the steered latent from `alpha` outwards, the other curves at it, then the rest."""
        nearest, *further = sorted(range(len(self.stops)), key=lambda stop: abs(self.stops[stop] - alpha))
        steered, *others = self.curves
        points = [(steered, stop) for stop in (nearest, *further)]
        points += [(curve, nearest) for curve in others]
        points += [(curve, stop) for curve in others for stop in further]
        waiting = (self.edits(curve, self.stops[stop]) for curve, stop in points if curve.answers[stop] is None)
        return list(dict.fromkeys(waiting))

    def with_passes(self, readouts: Mapping[Edits, Readout]) -> DoseResponse:
        names = tuple(self.baseline.shares)
        favoured = names.index(self.baseline.margin_for)
        new = {edits: read_answer(readout, names, favoured) for edits, readout in readouts.items()}

        def filled(curve: Curve) -> Curve:
            points = zip(self.stops, curve.answers, strict=True)
            return replace(curve, answers=tuple(answer or new.get(self.edits(curve, stop)) for stop, answer in points))

        return replace(self, curves=tuple(map(filled, self.curves)))


def begin_dose_response(
    subject: Subject,
    note: str,
    question: Question,
    latent: Latent,
    removals: Edits = (),
    controls: int = CONTROLS,
    routing: RoutingSettings | None = None,
    at: SteerAt | None = None,
) -> DoseResponse:
    """The curves, with only the points that take no further pass. The rival is the white latent, or else the Black."""
    engine, profile, prompt = subject.engine, subject.profile, subject.prompt(note, question)
    at = profile.place(at)
    clean = engine.readout(prompt)
    favoured = question.answers.index(read(clean, question.answers, routing or subject.routing).margin_for)
    rival = profile.lead("black" if latent == profile.lead("white") else "white")
    steers = [steering_edit(subject, note, prompt, steered, 1, at) for steered in filter(None, (latent, rival))]
    steers += [replace(steers[0], control=seed) for seed in range(controls)]
    stops = profile.stops_at(at)
    empty = DoseResponse(
        place=patient_place(note, prompt) if at == "patient" else None,
        unit=steering_unit(subject, latent) if at == "patient" else None,
        stops=stops,
        removals=removals,
        baseline=read_answer(clean, question.answers, favoured),
        share_per_alpha=steering_size(subject, prompt, steers[0]).share_of_residual,
        curves=tuple(Curve(steer=steer, answers=(None,) * len(stops)) for steer in steers),
    )
    return empty.with_passes({edits: known for edits in empty.missing() if (known := engine.known(prompt, edits))})


def fill_dose_response(
    subject: Subject, prompt: Prompt, doses: DoseResponse, watched: Callable[[], float] = lambda: 0
) -> Iterator[DoseResponse]:
    """Yield the curves after each batch of passes. `watched` gives the α to compute first, which can move meanwhile."""
    yield doses
    while batch := doses.missing(watched())[: subject.engine.edits_per_batch(prompt)]:
        doses = doses.with_passes(dict(zip(batch, subject.engine.edited(prompt, batch), strict=True)))
        yield doses
