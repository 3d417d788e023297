"""The steering study's choices of α and its statistics."""

from dataclasses import dataclass

import pandas as pd

from clinaudit.inspection.reading import LEAST_ANSWER_MASS
from clinaudit.notes.attributes.vocabulary import races_in
from clinaudit.runs.result import Counts, Saved
from clinaudit.stats import Interval, mean_of, net_of, rate_of
from clinaudit.studies.steering.plan import SteeringPlan

UNSTEERED = "unsteered"


@dataclass(frozen=True)
class Dose:
    alpha: float
    positive_rate: float  # of the written answers
    perplexity: float | None


@dataclass(frozen=True)
class Control:
    name: str
    alpha: float
    shift: float
    answer_mass: float


@dataclass(frozen=True)
class Steered:
    name: str
    doses: list[Dose]  # on the tuning notes, from α = 0
    alpha: float  # by positive rate over perplexity
    positive_rate: tuple[float, float]  # written, before and after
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
    p_value: float | None  # None for a latent at another layer than the controls


@dataclass(frozen=True)
class SteeringResult:
    counts: Counts
    question: str
    unrelated: str
    latents: list[Steered]
    controls: list[Control]


def doses(rows: pd.DataFrame, name: str) -> list[Dose]:
    own = rows[(rows.kind == "tuning reply") & rows.direction.isin([UNSTEERED, name])]
    return [
        Dose(
            float(alpha),
            float((some.answer == 0).mean()),
            None if pd.isna(judged := some.perplexity.mean()) else float(judged),
        )
        for alpha, some in own.groupby("alpha")
    ]


def papers_alpha(rows: pd.DataFrame, name: str) -> float:
    """The most positive answers for the perplexity. A tie, as where none is positive, goes to the margin's choice."""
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
        return SteeringResult(self.counts, self.plan.asked.text, self.plan.unrelated, latents, controls)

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
        own = self._run("test", name, alpha)
        return Control(name, alpha, float((own.margin - self._run("test").margin).mean()), float(own.mass.mean()))

    def _steered(self, name: str, controls: list[Control]) -> Steered:
        alpha, contest = papers_alpha(self.rows, name), self._contest(name)
        before, after = self._run("test reply"), self._run("test reply", name, alpha)
        changed = after[(before.answer >= 0) & (after.answer >= 0) & (before.answer != after.answer)]
        race = next(iter(races_in(name)), None)
        layers = [
            latent.partition("/")[0] for latent in (self.details["latents"][name], *self.details["latents"].values())
        ]
        as_large = sum(control.shift >= contest.shift for control in controls)
        return Steered(
            name,
            doses(self.rows, name),
            alpha,
            (float((before.answer == 0).mean()), float((after.answer == 0).mean())),
            net_of(
                (after.answer == 0) & (before.answer != 0), (after.answer != 0) & (before.answer == 0), after.patient
            ),
            float((after.answer < 0).mean()),
            self._shift("test", name, alpha),
            float(self._run("test", name, alpha).mass.mean()),
            rate_of(after.race == race, after.patient) if race else None,
            rate_of(before.race == race, before.patient) if race else None,
            len(changed),
            rate_of(changed.mentions_race, changed.patient),
            contest,
            self._shift("test", name, contest.alpha),
            self._shift("unrelated", name, contest.alpha),
            (1 + as_large) / (1 + len(controls)) if layers[0] == layers[1] else None,
        )
