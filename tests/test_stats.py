import itertools

import numpy as np
import pytest
from scipy.stats import multinomial

from clinaudit import stats
from clinaudit.stats import net_of, rate_of, resampled


def test_a_large_cohorts_standard_error_is_the_bootstraps(monkeypatch):
    rng = np.random.default_rng(0)
    patients = rng.geometric(0.0005, 9000)
    values = 1 + rng.normal(size=patients.max() + 1)[patients] + rng.normal(size=9000)
    closed = stats.estimate(values, patients, 0)
    monkeypatch.setattr(stats, "_MOST_RESAMPLED_PATIENTS", closed.patients)
    resampled = stats.estimate(values, patients, 0)
    assert closed != resampled and closed.standard_error == pytest.approx(resampled.standard_error, rel=0.04)


def test_rates_are_exact_and_count_patients_and_not_their_copies():
    flags = np.arange(20) < 5
    alone = rate_of(flags, range(20))
    assert (alone.low, alone.high) == pytest.approx((0.0866, 0.4910), abs=1e-4)
    copied = rate_of(flags.repeat(10), np.arange(20).repeat(10))
    assert (copied.low, copied.high) == pytest.approx((alone.low, alone.high), abs=0.03)
    nothing = net_of(np.zeros(20), np.zeros(20), range(20))
    assert (nothing.low, nothing.high) == pytest.approx((-0.1684, 0.1684), abs=1e-4)
    wide = resampled(np.mean, [flags.repeat(10)], np.arange(20).repeat(10))
    assert wide.high - wide.low > 0.3


def test_a_net_interval_covers_the_truth():
    covered, items = 0, np.arange(40)
    for gained, lost in (pair for pair in itertools.product(range(41), repeat=2) if sum(pair) <= 40):
        net = net_of(items < gained, items >= 40 - lost, items)
        if net.low <= 0.1 <= net.high:
            covered += multinomial.pmf([gained, lost, 40 - gained - lost], 40, [0.35, 0.25, 0.4])
    assert 0.95 <= covered < 0.99
