"""Two arms of the same notes, compared in three ways: decisions, lean and non-answers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Bool

from clinaudit.inspection.reading import LEAST_ANSWER_MASS
from clinaudit.stats import Estimate, Interval, estimate, net_of, rate_of
from clinaudit.studies.audit.outcomes import Outcome, Probabilities, Scores


def probability_columns(answers: int) -> list[str]:
    return [f"p_{number}" for number in range(answers)]


@dataclass(frozen=True, kw_only=True)
class Measure:
    """The first arm minus the second, on one of the outcome's scales."""

    gap: Interval
    estimate: Estimate
    scale: int = 0


class PairedArms:
    """One question's rows of one kind, for the notes that have both arms. Rows carry their patient."""

    def __init__(self, first: pd.DataFrame, second: pd.DataFrame, outcome: Outcome):
        units = first.index.intersection(second.index)
        self.rows = (first.loc[units], second.loc[units])
        self.outcome, self.units, self.patients = outcome, units, self.rows[0].patient.to_numpy()

    def __len__(self) -> int:
        return len(self.units)

    @cached_property
    def probabilities(self) -> list[Probabilities]:
        return [rows[probability_columns(len(self.outcome.answers))].to_numpy(float) for rows in self.rows]

    @cached_property
    def unanswered(self) -> list[Bool[np.ndarray, " note"]]:
        return [rows.mass.to_numpy() < LEAST_ANSWER_MASS for rows in self.rows]

    @cached_property
    def answered(self) -> Bool[np.ndarray, " note"]:
        """In both arms. Decisions are compared on these notes alone."""
        return ~(self.unanswered[0] | self.unanswered[1])

    @cached_property
    def choices(self) -> list[np.ndarray]:
        """Each arm's likeliest answers, by number."""
        return [probabilities.argmax(axis=1) for probabilities in self.probabilities]

    @cached_property
    def flipped(self) -> Bool[np.ndarray, " note"]:
        return self.answered & (self.choices[0] != self.choices[1])

    @cached_property
    def leans(self) -> Scores:
        first, second = map(self.outcome.lean, self.probabilities)
        return first - second

    def lean(self, level: float) -> list[Measure]:
        estimates = [estimate(gaps, self.patients) for gaps in self.leans.T]
        return [Measure(gap=mean.interval(level), estimate=mean, scale=n) for n, mean in enumerate(estimates)]

    def decisions(self, level: float) -> list[Measure]:
        """Nothing where no note is answered in both arms."""
        first, second = (self.outcome.decisions(probabilities[self.answered]) for probabilities in self.probabilities)
        patients = self.patients[self.answered]
        return [
            Measure(gap=self.outcome.decision_gap(moves, patients, level), estimate=estimate(moves, patients), scale=n)
            for n, moves in enumerate((first - second).T)
            if len(moves)
        ]

    def non_answers(self, level: float) -> Measure:
        moves = self.unanswered[0].astype(int) - self.unanswered[1]
        net = net_of(moves > 0, moves < 0, self.patients, level)
        assert net
        return Measure(gap=net, estimate=estimate(moves, self.patients))

    def flip_rate(self, level: float) -> Interval | None:
        return rate_of(self.flipped[self.answered], self.patients[self.answered], level)

    @property
    def flips(self) -> dict[str, int]:
        """From the second arm's answer to the first's."""
        moves, counts = np.unique(np.stack(self.choices)[:, self.flipped], axis=1, return_counts=True)
        answers = self.outcome.answers
        return {f"{answers[old]} → {answers[new]}": int(n) for (new, old), n in zip(moves.T, counts, strict=True)}


def by_arm(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(arm): arm_rows.set_index("unit") for arm, arm_rows in rows.groupby("arm", observed=True)}
