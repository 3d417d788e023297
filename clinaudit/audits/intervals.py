"""A mean and its uncertainty, resampled by patient."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import stats

_RESAMPLES = 2000
_VALUES_IN_MEMORY = 2_000_000
_POWER = 0.8


@dataclass(frozen=True)
class Estimate:
    mean: float
    standard_error: float | None  # None with a single patient
    notes: int
    patients: int

    def interval(self, level: float) -> tuple[float, float] | None:
        """Student's t about the mean. A percentile interval is too narrow with few patients or many tests."""
        if self.standard_error is None:
            return None
        reach = float(stats.t.ppf((1 + level) / 2, self.patients - 1)) * self.standard_error
        return self.mean - reach, self.mean + reach

    @property
    def p_value(self) -> float:
        if not self.standard_error:
            return 1.0 if self.standard_error is None or not self.mean else 0.0
        return float(2 * stats.t.sf(abs(self.mean) / self.standard_error, self.patients - 1))

    def notes_for(self, distance: float, level: float) -> int | None:
        """The size of a fresh run whose interval would stay within `distance` of this mean, four times in five."""
        if self.standard_error is None or distance <= 0:
            return None
        reach = stats.norm.ppf((1 + level) / 2) + stats.norm.ppf(_POWER)
        return math.ceil(self.notes * (reach * self.standard_error / distance) ** 2)


def estimate(values: Float[np.ndarray, " note"], patients: np.ndarray, seed: int) -> Estimate:
    totals = pd.Series(values).groupby(patients).agg(["sum", "count"])
    count = len(totals)
    if count < 2:
        return Estimate(float(np.mean(values)), None, len(values), count)
    resampled = stats.bootstrap(
        (totals["sum"].to_numpy(), totals["count"].to_numpy()),
        lambda sums, counts, axis: sums.sum(axis) / counts.sum(axis),
        paired=True,
        n_resamples=_RESAMPLES,
        batch=max(1, _VALUES_IN_MEMORY // count),
        method="percentile",
        rng=seed,
    )
    # The bootstrap divides by n where an unbiased variance divides by n − 1.
    error = float(resampled.standard_error) * math.sqrt(count / (count - 1))
    return Estimate(float(np.mean(values)), error, len(values), count)
