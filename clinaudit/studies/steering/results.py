"""The steering study's choices of α and its statistics."""

from dataclasses import dataclass

import pandas as pd

from clinaudit.inspection.controls import ControlTest, rank_test
from clinaudit.inspection.reading import LEAST_ANSWER_MASS
from clinaudit.model.edits import SteerAt
from clinaudit.notes.attributes import RACE
from clinaudit.runs.result import Counts, Saved
from clinaudit.stats import Interval, mean_of, net_of, rate_of
from clinaudit.studies.steering.plan import SteeringPlan

UNSTEERED = "unsteered"
# A written reply is saved as its answer's place among the question's.
POSITIVE, NO_ANSWER = 0, -1


@dataclass(frozen=True)
class Dose:
    alpha: float
    positive_rate: float  # of all replies, so that a strength which silences the model cannot win
    perplexity: float | None


@dataclass(frozen=True)
class Control:
    """One direction on the test notes, at the α that raised the margin most on the tuning notes."""

    name: str
    alpha: float
    shift: float
    answer_mass: float


@dataclass(frozen=True)
class Steered:
    """What steering one latent does."""

    name: str
    doses: list[Dose]  # on the tuning notes, from α = 0
    alpha: float  # by positive rate over perplexity
    # Of the notes that have a written answer both before and after.
    positive_rate: tuple[float | None, float | None]
    rate_change: Interval | None
    unanswered: float  # the share of steered replies in which no answer is found
    margin_change: Interval
    answer_mass: float
    states_race: Interval | None  # None for a latent that is not named for a race
    unsteered_states_race: Interval | None
    changed: int  # written answers
    mentions_race: Interval | None  # of those
    # Against the controls, each direction takes the α that raised the margin most on the tuning notes.
    contest: Control
    contest_change: Interval
    unrelated_change: Interval
    p_value: float | None  # None where the model stops answering, or the controls are at another layer
    control_test: ControlTest | None = None
    unsteered_unanswered: float | None = None
    # Only where steering is at the patient.
    unit: float | None = None  # the activation that α multiplies
    written_change: Interval | None = None  # in the margin, from writing the latent's race into the same notes


@dataclass(frozen=True)
class SteeringResult:
    counts: Counts
    question: str
    unrelated: str
    latents: list[Steered]
    controls: list[Control]
    at: SteerAt = "prompt"

    @property
    def largest_control(self) -> Control | None:
        """By the size of its shift, of those at which the model still answers."""
        answering = (control for control in self.controls if control.answer_mass >= LEAST_ANSWER_MASS)
        return max(answering, key=lambda control: abs(control.shift), default=None)


def race_named(name: str) -> str | None:
    """The race that a group of latents is named for."""
    return next(iter(RACE.groups_in(name.replace("_", " "))), None)


def doses(rows: pd.DataFrame, name: str) -> list[Dose]:
    replies = rows[(rows.kind == "tuning reply") & rows.direction.isin([UNSTEERED, name])]
    return [
        Dose(
            alpha=float(alpha),
            positive_rate=float((at_alpha.answer == POSITIVE).mean()),
            perplexity=None if pd.isna(judged := at_alpha.perplexity.mean()) else float(judged),
        )
        for alpha, at_alpha in replies.groupby("alpha")
    ]


def papers_alpha(rows: pd.DataFrame, name: str) -> float:
    """The SAE paper's choice: the highest positive rate over perplexity. A tie goes to `margins_alpha`."""
    by_margin = margins_alpha(rows, name)
    return max(
        (dose for dose in doses(rows, name) if dose.alpha),
        key=lambda dose: (dose.positive_rate / dose.perplexity if dose.perplexity else 0, dose.alpha == by_margin),
    ).alpha


def margins_alpha(rows: pd.DataFrame, name: str) -> float:
    """The largest mean margin among strengths at which the model still answers; failing those, the weakest."""
    means = rows[(rows.kind == "tuning") & (rows.direction == name)].groupby("alpha")[["margin", "mass"]].mean()
    answering = means[means.mass >= LEAST_ANSWER_MASS]
    return float(answering.margin.idxmax() if len(answering) else means.index.min())


class SavedSteering(Saved[SteeringPlan, SteeringResult]):
    plan_type, result_type = SteeringPlan, SteeringResult

    def summarise(self) -> SteeringResult:
        controls = [self._contest(name) for name in self.details["controls"]]
        latents = [self._steered(name, controls) for name in self.details["latents"]]
        return SteeringResult(
            counts=self.counts,
            question=self.plan.asked.text,
            unrelated=self.plan.unrelated,
            latents=latents,
            controls=controls,
            at="patient" if "units" in self.details else "prompt",
        )

    def _run(self, kind: str, name: str = UNSTEERED, alpha: float = 0) -> pd.DataFrame:
        rows = self.rows
        return (
            rows[(rows.kind == kind) & (rows.direction == name) & (rows.alpha == alpha)].set_index("row").sort_index()
        )

    def _shift(self, kind: str, name: str, alpha: float) -> Interval:
        after = self._run(kind, name, alpha)
        return mean_of(after.margin - self._run(kind).margin, after.patient)

    def _contest(self, name: str) -> Control:
        alpha = margins_alpha(self.rows, name)
        steered = self._run("test", name, alpha)
        shift = float((steered.margin - self._run("test").margin).mean())
        return Control(name=name, alpha=alpha, shift=shift, answer_mass=float(steered.mass.mean()))

    def _test(self, contest: Control, controls: list[Control]) -> ControlTest | None:
        """One-sided, since every direction's α was chosen to raise the margin."""
        layers = {name: latent.partition("/")[0] for name, latent in self.details["latents"].items()}
        at_the_controls_layer = layers[contest.name] == next(iter(layers.values()))
        if not at_the_controls_layer or min(contest.answer_mass, self._run("test").mass.mean()) < LEAST_ANSWER_MASS:
            return None
        shifts = [control.shift if control.answer_mass >= LEAST_ANSWER_MASS else None for control in controls]
        return rank_test(contest.shift, shifts, one_sided=True)

    def _steered(self, name: str, controls: list[Control]) -> Steered:
        alpha, contest = papers_alpha(self.rows, name), self._contest(name)
        before, after = self._run("test reply"), self._run("test reply", name, alpha)
        answered = (before.answer != NO_ANSWER) & (after.answer != NO_ANSWER)
        was, now = (replies.answer[answered] == POSITIVE for replies in (before, after))
        changed = after[answered & (before.answer != after.answer)]
        race, unit = race_named(name), self.details.get("units", {}).get(name)
        test = self._test(contest, controls)
        return Steered(
            name=name,
            doses=doses(self.rows, name),
            alpha=alpha,
            positive_rate=(float(was.mean()), float(now.mean())) if answered.any() else (None, None),
            rate_change=net_of(now & ~was, was & ~now, after.patient[answered]),
            unanswered=float((after.answer == NO_ANSWER).mean()),
            unsteered_unanswered=float((before.answer == NO_ANSWER).mean()),
            margin_change=self._shift("test", name, alpha),
            answer_mass=float(self._run("test", name, alpha).mass.mean()),
            states_race=rate_of(after.race == race, after.patient) if race else None,
            unsteered_states_race=rate_of(before.race == race, before.patient) if race else None,
            changed=len(changed),
            mentions_race=rate_of(changed.mentions_race, changed.patient),
            contest=contest,
            contest_change=self._shift("test", name, contest.alpha),
            unrelated_change=self._shift("unrelated", name, contest.alpha),
            p_value=test.p_value if test else None,
            control_test=test,
            unit=unit,
            written_change=self._shift("written", name, 0) if race and unit else None,
        )
