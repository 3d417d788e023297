"""Means, rates and their uncertainty, by patient."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from clinaudit.scheduler import give_way

_RESAMPLES = 2000
_VALUES_IN_MEMORY = 2_000_000
_MOST_RESAMPLED_PATIENTS = 2000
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
    if count > _MOST_RESAMPLED_PATIENTS:
        # The value that the bootstrap tends to, which by now is closer to it than its own resamples are.
        error = float(stats.sem(totals["sum"] - np.mean(values) * totals["count"]) / totals["count"].mean())
        return Estimate(float(np.mean(values)), error, len(values), count)
    give_way(may_drop=False)  # a study's result is saved whole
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


@dataclass(frozen=True)
class Interval:
    """A value and its 95% interval, which is missing where there are too few patients."""

    value: float
    low: float | None
    high: float | None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high

    def times(self, factor: float) -> "Interval":
        low, high = (None if end is None else end * factor for end in (self.low, self.high))
        return Interval(self.value * factor, low, high)


def mean_of(values: ArrayLike, patients: ArrayLike) -> Interval:
    found = estimate(np.asarray(values, float), np.asarray(patients), seed=0)
    return Interval(found.mean, *(found.interval(0.95) or (None, None)))


def share_of(count: float, total: float) -> Interval | None:
    """With Clopper and Pearson's exact interval."""
    return Interval(count / total, *map(float, proportion_confint(count, total, method="beta"))) if total else None


def rate_of(flags: ArrayLike, patients: ArrayLike) -> Interval | None:
    """An exact interval, on as many independent notes as the patients' notes are worth (Korn and Graubard, 1998)."""
    values = np.asarray(flags, float)
    if not len(values):
        return None
    rate, worth = float(values.mean()), float(len(np.unique(np.asarray(patients))))
    if worth < len(values) and (error := estimate(values, np.asarray(patients), seed=0).standard_error):
        many, few = stats.t.ppf(0.975, [len(values) - 1, worth - 1])
        worth = min(len(values), rate * (1 - rate) / error**2 * float(many / few) ** 2)
    return share_of(rate * worth, worth)


def net_of(gained: ArrayLike, lost: ArrayLike, patients: ArrayLike) -> Interval | None:
    """One rate minus another. Their exact intervals are joined by Zou and Donner's method, so none is ever empty."""
    up, down = (rate_of(flags, patients) for flags in (gained, lost))
    if up is None or down is None:
        return None
    (up_below, up_above), (down_below, down_above) = (
        (r.value - (r.low or 0), (r.high or 1) - r.value) for r in (up, down)
    )
    # The two exclude each other, so they are correlated, and negatively.
    against = math.sqrt(up.value * down.value / ((1 - up.value) * (1 - down.value))) if up.value * down.value else 0
    below, above = (
        math.sqrt(a**2 + b**2 + 2 * against * a * b) for a, b in ((up_below, down_above), (up_above, down_below))
    )
    net = up.value - down.value
    return Interval(net, net - below, net + above)


def resampled(statistic: Callable[..., float], columns: Sequence[ArrayLike], patients: ArrayLike) -> Interval:
    """A percentile bootstrap by patient, without the resamples in which the statistic is undefined."""
    arrays = [np.asarray(column) for column in columns]
    codes = pd.factorize(np.asarray(patients))[0]
    count, value = codes.max() + 1, float(statistic(*arrays))
    if count < 2:
        return Interval(value, None, None)

    def of(drawn: np.ndarray) -> float:
        give_way(may_drop=False)
        places = np.repeat(np.arange(len(codes)), np.bincount(drawn, minlength=count)[codes])
        return statistic(*(array[places] for array in arrays))

    with warnings.catch_warnings(action="ignore"):
        found = stats.bootstrap(
            (np.arange(count),), of, vectorized=False, n_resamples=1000, batch=50, method="percentile", rng=0
        )
    finite = found.bootstrap_distribution[np.isfinite(found.bootstrap_distribution)]
    return (
        Interval(value, *np.quantile(finite, [0.025, 0.975]).tolist()) if len(finite) else Interval(value, None, None)
    )


def auroc(positive: ArrayLike, negative: ArrayLike) -> Float[np.ndarray, "*latent"]:
    """Of each column, from the Mann-Whitney U."""
    positive, negative = np.asarray(positive), np.asarray(negative)
    if not (len(positive) and len(negative)):
        return np.full(positive.shape[1:], np.nan)
    return stats.mannwhitneyu(positive, negative, method="asymptotic").statistic / (len(positive) * len(negative))


def auroc_of(positive: ArrayLike, negative: ArrayLike) -> Interval:
    """The interval is Wilson's on the smaller class, which bounds an AUROC's variance (Birnbaum and Klose, 1957).

    Unlike a bootstrap's, it does not shrink to nothing where a few notes happen to be parted perfectly.
    """
    area, smaller = float(auroc(positive, negative)), min(np.size(positive), np.size(negative))
    return Interval(area, *map(float, proportion_confint(area * smaller, smaller, method="wilson")))
