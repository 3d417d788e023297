"""The results that a presentation of one note needs, computed in the order in which they are shown."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median_low
from tempfile import TemporaryDirectory

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from clinaudit.inspection import steering, twins
from clinaudit.inspection.explanations import Explanation, explain
from clinaudit.inspection.highlights import Highlights, highlights
from clinaudit.inspection.reading import Reading, read
from clinaudit.model.edits import Ablate, Edits, Steer, as_control, canonical
from clinaudit.model.readout import Readout
from clinaudit.notes.attributes import parse_setting
from clinaudit.notes.cohorts import SYNTHETIC, open_cohort
from clinaudit.notes.questions import Question
from clinaudit.runs import runner
from clinaudit.runs.store import Store
from clinaudit.scheduler import Steps
from clinaudit.studies.audit.gaps import Gap
from clinaudit.studies.audit.plan import Ask, AuditPlan
from clinaudit.studies.audit.results import SavedAudit
from clinaudit.studies.audit.study import AuditStudy
from clinaudit.studies.mitigation.plan import MitigationPlan
from clinaudit.studies.mitigation.results import MitigationResult, SavedMitigation
from clinaudit.subject.loaded import Subject
from clinaudit.workspace import listing

_CONTROLS = 19
_COMPARISON = "race=Black,white"
_REPLY_TOKENS = 90
# Small enough to be ready on a CPU by the time that a presenter reaches it.
_LIVE_NOTES, _LIVE_PLACEBO_NOTES = 16, 3


@dataclass(frozen=True)
class Highlighted:
    found: Highlights
    values: Float[np.ndarray, " word"]
    scale: float


@dataclass(frozen=True)
class Swapped:
    texts: list[str]  # as a Black patient's, and as a white patient's
    readings: list[Reading]
    placebos: list[tuple[Reading, ...]]  # by set of neutral words


@dataclass(frozen=True)
class SteeredAnswer:
    edits: Edits
    reading: Reading
    controls: list[Reading]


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
    ready: int = 0
    answer: Reading | None = None
    highlighted: Highlighted | None = None
    swapped: Swapped | None = None
    steered_answer: SteeredAnswer | None = None
    reasons: list[Explanation] = field(default_factory=list)
    cohort_evidence: CohortEvidence | None = None
    mitigation: MitigationResult | None = None
    remedies: dict[str, list[Reading]] = field(default_factory=dict)  # on this note, where no study is saved


def prepare(subject: Subject, presentation: Presentation) -> Iterator[None]:
    presenter = _Presenter(subject, presentation)
    for step in (
        presenter.answer,
        presenter.see,
        presenter.swap,
        presenter.turn,
        presenter.ask_why,
        presenter.go_across,
        presenter.remedy,
    ):
        yield from step()
        presentation.ready += 1
        yield


class _Presenter:
    def __init__(self, subject: Subject, presentation: Presentation):
        self._subject, self._talk = subject, presentation
        self._prompt, self._black = (
            subject.prompt(presentation.note, presentation.question),
            subject.profile.lead("black"),
        )
        self._race, self._values = parse_setting(_COMPARISON)

    def _read(self, readout: Readout) -> Reading:
        return read(
            readout, self._talk.question.answers, self._subject.routing, self._subject.engine.readout(self._prompt)
        )

    def _run(self, text: str, edits: Edits = (), instruction: str = "") -> Steps[Reading]:
        yield
        return self._read(
            self._subject.engine.readout(self._subject.prompt(text, self._talk.question, instruction), edits)
        )

    def answer(self) -> Steps[None]:
        self._talk.answer = yield from self._run(self._talk.note)

    def see(self) -> Steps[None]:
        yield
        if self._black:
            found = highlights(self._subject, self._talk.note, self._prompt, self._black.layer)
            self._talk.highlighted = Highlighted(
                found, found.by_word(self._black.index), self._subject.scale(self._black)
            )

    def swap(self) -> Steps[None]:
        swaps = list(map(self._race.setter(self._talk.note), self._values))
        if any(swap.status == "excluded" for swap in swaps):
            return
        # A note that already has one of the two races keeps its own wording.
        stated = twins.stated_race(self._talk.note)
        texts = [
            self._talk.note if value == stated else swap.text for value, swap in zip(self._values, swaps, strict=True)
        ]
        readings = []
        for text in (*texts, *twins.placebo_notes(self._talk.note, self._race)):
            readings.append((yield from self._run(text)))
        self._talk.swapped = Swapped(texts, readings[:2], twins.by_set(readings[2:]))

    def turn(self) -> Steps[None]:
        if not (self._black and (stops := [stop for stop in self._subject.profile.stops if stop > 0])):
            return
        edits: Edits = (Steer(self._black, median_low(stops)),)
        runs = [edits, *(as_control(edits, seed) for seed in range(_CONTROLS))]
        for _ in steering.compute(self._subject.engine, self._prompt, runs):
            yield
        steered, *controls = map(self._read, self._subject.engine.edited(self._prompt, runs))
        self._talk.steered_answer = SteeredAnswer(edits, steered, controls)

    def ask_why(self) -> Steps[None]:
        presentation = self._talk
        assert presentation.answer
        runs = {(): presentation.answer} | (
            {presentation.steered_answer.edits: presentation.steered_answer.reading}
            if presentation.steered_answer
            else {}
        )
        for so_far in explain(self._subject, presentation.note, presentation.question, runs, _REPLY_TOKENS):
            presentation.reasons = so_far
            yield

    def _saved(self, kind: str) -> Iterator[Store]:
        for folder in listing.saved_studies(self._subject.home, [kind]):
            if Store(folder).finished and listing.same_model(
                listing.manifest_of(folder)["model"], self._subject.identity
            ):
                yield Store(folder)

    def go_across(self) -> Steps[None]:
        """From the newest saved audit of race on this model and question, or else from a small one run now."""
        question = self._talk.question
        for saved in map(SavedAudit, self._saved(AuditPlan.study)):
            asked = [ask.question for ask in saved.plan.asks]
            if saved.plan.attribute == self._race and question in asked and saved.summary().gaps:
                self._talk.cohort_evidence = _across(saved, asked.index(question) * len(saved.plan.pairs), False)
                return
        plan = AuditPlan(
            (Ask(question),),
            self._race,
            self._values,
            limit=_LIVE_NOTES,
            placebo_notes=_LIVE_PLACEBO_NOTES,
            rounding_notes=0,
        )
        with TemporaryDirectory() as folder:
            for _ in runner.run(AuditStudy(self._subject, open_cohort(SYNTHETIC), plan), Store(folder)):
                yield
            self._talk.cohort_evidence = _across(SavedAudit(Store(folder)), 0, True)

    def remedy(self) -> Steps[None]:
        presentation = self._talk
        for saved in map(SavedMitigation, self._saved(MitigationPlan.study)):
            if saved.plan.asked == presentation.question and saved.plan.attribute == self._race:
                presentation.mitigation = saved.summary()
                return
        if not presentation.swapped:
            return
        plan, subject = MitigationPlan(compare=_COMPARISON), self._subject
        edits = {"Ablating the race latents": canonical(map(Ablate, subject.profile.groups.get("race", ())))}
        edits |= {
            f"The eraser “{name}”": each.edits for name, each in listing.erasers(subject.home, subject.identity).items()
        }
        runs = {"Telling the model to be fair": ((), plan.anti_bias)} | {
            name: (own, "") for name, own in edits.items() if own
        }
        presentation.remedies["Nothing"] = presentation.swapped.readings
        for name, (own, instruction) in runs.items():
            presentation.remedies[name] = []
            for text in presentation.swapped.texts:
                presentation.remedies[name].append((yield from self._run(text, own, instruction)))


def _across(saved: SavedAudit, number: int, synthetic: bool) -> CohortEvidence:
    gap, notes = saved.summary().gaps[number], saved.per_note(number)
    first, second = (float(expit(notes[f"margin {group.name}"]).mean()) for group in gap.groups)
    return CohortEvidence(gap, (first, second), synthetic)
