import itertools

import numpy as np
import pytest
from scipy.stats import multinomial

from clinaudit import stats
from clinaudit.figures.sheet import logits
from clinaudit.stats import net_of, rate_of, resampled


def test_the_closed_form_is_the_jackknife_by_patient():
    rng = np.random.default_rng(0)
    patients = rng.geometric(0.05, 300)
    values = 1 + rng.normal(size=patients.max() + 1)[patients] + rng.normal(size=300)
    left_out = np.array([values[patients != patient].mean() for patient in np.unique(patients)])
    variance = (len(left_out) - 1) * np.mean((left_out - values.mean()) ** 2)
    assert stats.estimate(values, patients).standard_error == pytest.approx(np.sqrt(variance))


@pytest.mark.parametrize(("low", "spelt"), [(-0.002, "−0.002"), (0.00004, "+0.00004"), (-0.126, "−0.13"), (0, "+0.00")])
def test_a_bound_is_never_rounded_onto_zero(low, spelt):
    assert str(logits(stats.Interval(0.2, low, 0.4))) == f"+0.20 ({spelt} to +0.40)"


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
