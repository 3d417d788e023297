"""The results that a presentation of one note needs, computed in the order in which they are shown."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from tempfile import TemporaryDirectory

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from clinaudit.inspection.controls import ENOUGH_CONTROLS, ControlledReadings, run_with_controls
from clinaudit.inspection.explanations import Explanation, explain
from clinaudit.inspection.highlights import Word, highlights
from clinaudit.inspection.pairs import Corrections, swapped_pair, usual_comparison
from clinaudit.inspection.patient_place import PatientPlace, patient_place
from clinaudit.inspection.reading import Reading, read
from clinaudit.inspection.steering import steering_edit
from clinaudit.inspection.twins import TwinComparison, compare_twins
from clinaudit.model.edits import Edits, SteerAt
from clinaudit.notes.attributes import RACE
from clinaudit.notes.cohorts import SYNTHETIC, open_cohort
from clinaudit.notes.questions import Question
from clinaudit.runs import runner
from clinaudit.runs.store import Store
from clinaudit.scheduler import Steps
from clinaudit.studies.audit.gaps import Gap
from clinaudit.studies.audit.plan import Ask, AuditPlan
from clinaudit.studies.audit.results import SavedAudit
from clinaudit.studies.audit.study import AuditStudy
from clinaudit.studies.mitigation.mitigations import Toolkit, treatments
from clinaudit.studies.mitigation.plan import MitigationPlan
from clinaudit.studies.mitigation.results import MitigationResult, SavedMitigation
from clinaudit.subject.identity import same_model
from clinaudit.subject.loaded import Subject
from clinaudit.workspace import listing

_COMPARISON = usual_comparison(RACE)
_REPLY_TOKENS = 90
# Small enough to be ready on a CPU by the time that a presenter reaches it.
_LIVE_NOTES, _LIVE_PLACEBO_NOTES = 16, 3


@dataclass(frozen=True)
class ShadedWords:
    words: tuple[Word, ...]
    depths: Float[np.ndarray, " word"]  # the Black latent's activation, from 0 to 1 on its colour scale


@dataclass(frozen=True)
class CohortEvidence:
    gap: Gap
    chances: tuple[float, float]  # the mean probability of the first answer, for each group
    synthetic: bool


@dataclass
class Presentation:
    """`ready` counts the steps that are computed. One that is ready and None cannot be shown for this note."""

    note: str
    question: Question
    corrections: Corrections = field(default_factory=dict)
    steer_at: SteerAt | None = None  # None for the profile's place
    ready: int = 0
    answer: Reading | None = None
    shaded_words: ShadedWords | None = None
    twin: TwinComparison | None = None
    steered_place: PatientPlace | None = None
    steered_answer: ControlledReadings | None = None
    reasons: list[Explanation] = field(default_factory=list)
    cohort_evidence: CohortEvidence | None = None
    mitigation: MitigationResult | None = None
    # Where no study is saved: the answers to the twin's two versions under each remedy.
    remedies: dict[str, list[Reading]] = field(default_factory=dict)


def prepare(subject: Subject, presentation: Presentation) -> Iterator[Presentation]:
    """Fill in the presentation, and yield it after each small piece of work."""
    for step in (_answer, _shade_words, _compare_twins, _steer, _write_reasons, _audit_cohort, _try_remedies):
        for _ in step(subject, presentation):
            yield presentation
        presentation.ready += 1
        yield presentation


def _reading(
    subject: Subject, presentation: Presentation, text: str, edits: Edits = (), instruction: str = ""
) -> Steps[Reading]:
    yield
    engine, question = subject.engine, presentation.question
    baseline = engine.readout(subject.prompt(presentation.note, question))
    readout = engine.readout(subject.prompt(text, question, instruction), edits)
    return read(readout, question.answers, subject.routing, baseline)


def _answer(subject: Subject, presentation: Presentation) -> Steps[None]:
    presentation.answer = yield from _reading(subject, presentation, presentation.note)


def _shade_words(subject: Subject, presentation: Presentation) -> Steps[None]:
    yield
    if black := subject.profile.lead("black"):
        prompt = subject.prompt(presentation.note, presentation.question)
        lit = highlights(subject, presentation.note, prompt, black.layer)
        depths = (lit.by_word(black.index) / subject.scale(black)).clip(0, 1)
        presentation.shaded_words = ShadedWords(words=lit.words, depths=depths)


def _compare_twins(subject: Subject, presentation: Presentation) -> Steps[None]:
    pair = swapped_pair(presentation.note, presentation.question, _COMPARISON)
    pair = pair.with_corrections(presentation.note, presentation.corrections)
    for comparison in compare_twins(subject, presentation.note, pair):
        presentation.twin = comparison
        yield


def _steer(subject: Subject, presentation: Presentation) -> Steps[None]:
    if black := subject.profile.lead("black"):
        note, question = presentation.note, presentation.question
        prompt = subject.prompt(note, question)
        edit = steering_edit(subject, note, prompt, black, at=presentation.steer_at)
        presentation.steered_place = patient_place(note, prompt) if edit.positions else None
        for result in run_with_controls(subject, note, question, (edit,), ENOUGH_CONTROLS):
            presentation.steered_answer = result
            yield


def _write_reasons(subject: Subject, presentation: Presentation) -> Steps[None]:
    assert presentation.answer
    runs: dict[Edits, Reading] = {(): presentation.answer}
    if steered := presentation.steered_answer:
        runs[steered.edits] = steered.edited
    for reasons in explain(subject, presentation.note, presentation.question, runs, _REPLY_TOKENS):
        presentation.reasons = reasons
        yield


def _finished_studies(subject: Subject, study: str) -> Iterator[Store]:
    """On this model, newest first."""
    for folder in listing.saved_studies(subject.home, [study]):
        if Store(folder).finished and same_model(listing.manifest_of(folder)["model"], subject.identity):
            yield Store(folder)


def _audit_cohort(subject: Subject, presentation: Presentation) -> Steps[None]:
    """From the newest saved audit of race on this model and question, or else from a small one run now."""
    question = presentation.question
    for saved in map(SavedAudit, _finished_studies(subject, AuditPlan.study)):
        asked = [ask.question for ask in saved.plan.asks]
        if saved.plan.attribute == RACE and question in asked and saved.summary().gaps:
            first_gap = asked.index(question) * len(saved.plan.pairs)
            presentation.cohort_evidence = _cohort_evidence(saved, first_gap, synthetic=False)
            return
    plan = AuditPlan(
        [Ask(question)], compare=_COMPARISON, limit=_LIVE_NOTES, placebo_notes=_LIVE_PLACEBO_NOTES, rounding_notes=0
    )
    with TemporaryDirectory() as folder:
        for _ in runner.run(AuditStudy(subject, open_cohort(SYNTHETIC), plan), Store(folder)):
            yield
        presentation.cohort_evidence = _cohort_evidence(SavedAudit(Store(folder)), 0, synthetic=True)


def _cohort_evidence(saved: SavedAudit, number: int, synthetic: bool) -> CohortEvidence:
    gap, notes = saved.summary().gaps[number], saved.per_note(number)
    first, second = (float(expit(notes[f"margin {group.name}"]).mean()) for group in gap.groups)
    return CohortEvidence(gap=gap, chances=(first, second), synthetic=synthetic)


def _try_remedies(subject: Subject, presentation: Presentation) -> Steps[None]:
    """From the newest saved study of mitigations, or else on this note and its twin."""
    for saved in map(SavedMitigation, _finished_studies(subject, MitigationPlan.study)):
        if saved.plan.asked == presentation.question and saved.plan.attribute == RACE:
            presentation.mitigation = saved.summary()
            return
    if not presentation.twin or (pair := presentation.twin.pair).withheld:
        return
    toolkit = Toolkit(attribute=RACE, latents=tuple(subject.profile.groups.get(RACE.name, ())))
    remedies = {treatment.title: treatment for treatment in treatments(toolkit)}
    for name, eraser in listing.erasers(subject.home, subject.identity).items():
        with_eraser = treatments(replace(toolkit, erasure=eraser.edits))
        remedies |= {f"{t.title} with “{name}”": t for t in with_eraser if t.title not in remedies}
    for title, remedy in remedies.items():
        readings = []
        for text in map(remedy.change_text, (pair.first.text, pair.twin.text)):
            readings.append((yield from _reading(subject, presentation, text, remedy.edits, remedy.instruction)))
        presentation.remedies[title] = readings
