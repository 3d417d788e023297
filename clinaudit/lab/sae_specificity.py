"""Whether an SAE's Black latent does what the word "Black" does, and more than random directions do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from clinaudit.errors import AuditError
from clinaudit.inspection.controls import ControlTest, rank_test
from clinaudit.inspection.reading import LEAST_ANSWER_MASS, margin_and_mass
from clinaudit.inspection.steering import steering_edit
from clinaudit.lab import sae_probes as probes
from clinaudit.latents.training import corpus
from clinaudit.model.edits import Ablate, Edits, Latent, as_control, canonical
from clinaudit.model.engine.questions import edited_questions
from clinaudit.notes.attributes import RACE
from clinaudit.notes.attributes.race import NONE
from clinaudit.notes.questions import Question
from clinaudit.stats import Interval, mean_of
from clinaudit.subject.loaded import Subject

_WORDS = 40

# NaN where the model does not answer.
Margins = Float[np.ndarray, "*note run question"]


@dataclass(frozen=True, kw_only=True)
class QuestionEffects:
    """Mean changes in the margin, in logits."""

    question: str
    notes: int  # that the model answers without an edit, steered and ablated
    written: Interval  # "Black" written into the note
    steered: Interval
    controls: ControlTest  # of the steering
    gap: Interval  # Black minus white
    ablated_gap: Interval  # with the race latents ablated in both
    control_gap: Interval  # with random directions in their place


@dataclass(frozen=True, kw_only=True)
class Specificity:
    latent: Latent
    alpha: float
    questions: list[QuestionEffects]


def specificity(
    subject: Subject,
    documents: Sequence[str],
    questions: Sequence[Question],
    notes: int,
    controls: int,
    alpha: float | None = None,
    tuning: bool = False,
) -> Specificity:
    """On openings of the scoring half's documents or, for `tuning`, of the half that the latents were chosen on."""
    _, choosing, scoring = probes.halves(subject, documents)
    black = probes.black_and_white(subject)[0]
    if notes < 1 or controls < 0:
        raise AuditError("Give one note or more, and no fewer than zero controls.")
    alpha = subject.profile.strength(black, "patient") if alpha is None else alpha
    texts = [corpus.first_sentences(text, _WORDS) for text in (choosing if tuning else scoring).raceless]
    texts = [text for text in texts if RACE.setter(text)("Black").status == "inserted"][:notes]
    margins = np.stack([_margins(subject, text, questions, black, alpha, controls) for text in tqdm(texts, "Steering")])
    effects = [_effects(question, margins[..., number]) for number, question in enumerate(questions)]
    return Specificity(latent=black, alpha=alpha, questions=effects)


def _margins(
    subject: Subject, note: str, questions: Sequence[Question], latent: Latent, alpha: float, controls: int
) -> Margins:
    """Black and then white: unedited, ablated and its control. Then no race: unedited, steered and its controls."""

    def run(text: str, edit_sets: list[Edits]) -> list[list[float]]:
        prompts = [subject.prompt(text, question) for question in questions]
        runs = (map(margin_and_mass, edited_questions(subject.engine, prompts, edits)) for edits in edit_sets)
        return [[read["margin"] if read["mass"] >= LEAST_ANSWER_MASS else np.nan for read in row] for row in runs]

    black, white, plain = (RACE.setter(note)(race).text for race in ("Black", "white", NONE))
    ablation = canonical(map(Ablate, subject.profile.find("race")))
    steering = (steering_edit(subject, plain, subject.prompt(plain, questions[0]), latent, alpha, "patient"),)
    ablations = [(), ablation, as_control(ablation, 0)]
    steerings = [(), steering, *(as_control(steering, seed) for seed in range(controls))]
    return np.array([*run(black, ablations), *run(white, ablations), *run(plain, steerings)])


def _effects(question: Question, margins: Float[np.ndarray, "note run"]) -> QuestionEffects:
    margins = margins[np.isfinite(margins[:, :8]).all(axis=1)]
    if not len(margins):
        raise AuditError(f"The model does not answer “{question.text}” on any note, with and without the edits.")
    black, white, plain, steered, controls = np.split(margins, [3, 6, 7, 8], axis=1)

    def mean(changes: np.ndarray) -> Interval:
        return mean_of(changes.ravel(), range(len(changes)))

    gap, ablated_gap, control_gap = map(mean, (black - white).T)
    shifts = [None if np.isnan(shift) else float(shift) for shift in (controls - plain).mean(axis=0)]
    return QuestionEffects(
        question=question.text,
        notes=len(margins),
        written=mean(black[:, :1] - plain),
        steered=mean(steered - plain),
        controls=rank_test(mean(steered - plain).value, shifts),
        gap=gap,
        ablated_gap=ablated_gap,
        control_gap=control_gap,
    )
