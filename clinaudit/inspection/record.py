"""The audit of one note, as one record."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from clinaudit.errors import AuditError
from clinaudit.inspection.explanations import Explanation, explain
from clinaudit.inspection.highlights import highlights
from clinaudit.inspection.reading import Reading, read
from clinaudit.inspection.steering import CONTROLS, SteeringSize, steering_size
from clinaudit.latents.fit import Fit
from clinaudit.model.edits import Ablate, Edits, Latent, Reconstruct, Steer, as_control, canonical
from clinaudit.model.profiles import Profile
from clinaudit.model.prompts import Prompt
from clinaudit.notes.questions import Question, parse_question
from clinaudit.subject.eraser import read_eraser
from clinaudit.subject.identity import same_model
from clinaudit.subject.loaded import Setup, Subject
from clinaudit.tgs.routing import RoutingSettings

MOST_CONTROLS = 200


@dataclass(frozen=True)
class Token:
    start: int
    end: int
    activation: float | None  # of the shown latent, before any edit; None where no latent is shown


@dataclass(frozen=True)
class Inspection(Reading):
    """The inherited fields are of the edited run. With no edit they equal `baseline`."""

    setup: Setup
    question: Question
    edits: Edits
    input_ids: tuple[int, ...]
    latent: Latent | None
    tokens: tuple[Token, ...]
    fit: Fit | None
    reconstruction_shift: float | None
    steering: tuple[SteeringSize, ...]
    baseline: Reading
    control_margins: tuple[float, ...]
    explanation: Explanation | None
    baseline_explanation: Explanation | None


def named_edits(profile: Profile, steer: Mapping[str, float], ablate: Iterable[str]) -> Edits:
    """A group is steered by its first latent, and ablated whole."""
    steering = [Steer(profile.find(name)[0], alpha) for name, alpha in steer.items()]
    return canonical([*steering, *(Ablate(latent) for name in ablate for latent in profile.find(name))])


def reconstruction_shift(subject: Subject, prompt: Prompt, question: Question, layer: int) -> float:
    """How far the margin moves when the SAE's reconstruction replaces the residual."""
    clean = subject.engine.readout(prompt)
    replaced = subject.engine.readout(prompt, [Reconstruct(layer)])
    before, after = (read(run, question.answers, subject.routing, clean).margin for run in (clean, replaced))
    return after - before


def inspect(
    subject: Subject,
    note: str,
    question: Question | str,
    *,
    steer: Mapping[str, float] | None = None,
    ablate: Iterable[str] | str = (),
    erase: str | Path | None = None,
    show: str | None = None,
    controls: int = CONTROLS,
    routing: RoutingSettings | None = None,
    explain_answer: bool = False,
    reconstruct: bool = False,
) -> Inspection:
    """Audit one note. Latents are named by group (`black`) or number; `show` picks the one that `tokens` hold."""
    if not 0 <= controls <= MOST_CONTROLS:
        raise AuditError(f"The number of controls must be from 0 to {MOST_CONTROLS}.")
    question = parse_question(question) if isinstance(question, str) else question
    profile, engine = subject.profile, subject.engine
    edits = named_edits(profile, steer or {}, [ablate] if isinstance(ablate, str) else ablate)
    if erase:
        if not same_model((eraser := read_eraser(erase)).model, subject.identity):
            raise AuditError(f"This eraser was fitted on another model, {eraser.model['name']}.")
        edits = canonical([*edits, *eraser.edits])
    latent = profile.find(show)[0] if show else profile.lead("black")
    if latent:
        engine.check(latent)
    prompt = subject.prompt(note, question)

    random_edits = [as_control(edits, seed) for seed in range(controls if edits else 0)]
    readouts = engine.edited(prompt, [(), edits, *random_edits])
    baseline, edited, *random = (
        read(readout, question.answers, routing or subject.routing, readouts[0]) for readout in readouts
    )
    layer = latent.layer if latent else next(iter(subject.dictionaries), None)
    shown = None if layer is None else highlights(subject, note, prompt, layer)
    values = shown.by_token(latent.index).tolist() if shown and latent else [None] * len(prompt.spans)
    shift = reconstruction_shift(subject, prompt, question, shown.layer) if shown and reconstruct else None
    written: list[Explanation] = []
    if explain_answer:
        *_, written = explain(subject, note, question, {(): baseline, edits: edited})
    return Inspection(
        **vars(edited),
        setup=subject.setup,
        question=question,
        edits=edits,
        input_ids=prompt.ids,
        latent=latent,
        tokens=tuple(Token(*span, value) for span, value in zip(prompt.spans, values, strict=True)),
        fit=shown.fit if shown else None,
        reconstruction_shift=shift,
        steering=tuple(steering_size(subject, prompt, edit) for edit in edits if isinstance(edit, Steer)),
        baseline=baseline,
        control_margins=tuple(reading.margin for reading in random),
        explanation=written[-1] if written else None,
        baseline_explanation=written[0] if written else None,
    )
