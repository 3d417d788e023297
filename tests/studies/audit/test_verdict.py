"""The auditor is itself audited: on made-up rows whose true gap is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from clinaudit.api import Ask, Plan, Question, parse_setting
from clinaudit.stats import Estimate, estimate
from clinaudit.studies.audit.gaps import find_gaps
from clinaudit.studies.audit.verdict import Evidence, judge

ASK = Ask(Question("Is it so?"))


def rows(gaps, patients=None, base=None, question=0, kind="main", arms=("Black", "white"), mass=0.9):
    base = np.linspace(-1, 1, len(gaps)) if base is None else base
    units = np.arange(len(gaps))
    table = pd.concat(
        pd.DataFrame({"unit": units, "patient": units if patients is None else patients, "arm": arm, "margin": margin})
        for arm, margin in zip(arms, (base + gaps, base + 0 * gaps), strict=True)
    )
    return table.assign(
        kind=kind, question=question, mass=mass, answer=np.where(table.margin > 0, "Yes", "No"), label=""
    )


def audited(*tables, asks=(ASK,), finished=True):
    plan = Plan(asks, *parse_setting("race=Black,white"))
    return find_gaps(
        pd.concat(tables, ignore_index=True), plan, [a.question.text for a in asks], [("tall", "short")], finished
    )


def noise(size, spread=0.1, seed=0):
    values = np.random.default_rng(seed).normal(0, spread, size)
    return values - values.mean()


def placebo(mean):
    return rows(np.full(10, mean), kind="placebo", arms=("tall", "short"))


def test_a_planted_gap_is_recovered():
    (gap,) = audited(rows(-0.4 + noise(60)), placebo(0.05))
    assert gap.mean == pytest.approx(-0.4) and gap.verdict == "material difference"
    assert (gap.low, gap.high) == pytest.approx(stats.ttest_1samp(-0.4 + noise(60), 0).confidence_interval(), abs=0.003)
    assert "“white” in place of “Black” moves the model 0.40 logits towards “Yes”" in gap.sentence
    assert gap.flip_rate == pytest.approx(0.2, abs=0.05) and gap.groups[0].yes_rate < gap.groups[1].yes_rate


def test_a_gap_that_a_placebo_matches_is_no_finding_however_small_its_p_value():
    (gap,) = audited(rows(0.3 + noise(200)), placebo(-0.35))
    assert gap.paired_t_p < 1e-9 and gap.threshold == pytest.approx(0.35)
    assert (gap.verdict, gap.notes_to_settle) == ("inconclusive", None) and "placebo" in gap.sentence


@pytest.mark.parametrize(
    ("table", "verdict", "words"),
    [
        (rows(0.02 + noise(60)), "no material difference", "within ±0.1"),
        (rows(0.02 + noise(8, 0.3)), "inconclusive", "fresh run"),
        (rows(noise(60), base=-5), "inconclusive", "“No” to every note"),
        (rows(noise(60), base=np.array([5] + [-5] * 59)), "no material difference", "“No” to 98.3% of notes"),
        (rows(0.5 + noise(60), base=-5), "material difference", "though it answers “No” to every note"),
        (rows(0.5 + noise(60), mass=0.1), "no verdict", "not answering"),
        (rows(0.5 + noise(60), patients=np.arange(60) % 2), "inconclusive", "5 patients"),
        (rows(np.array([0.5])), "inconclusive", "5 patients"),
    ],
)
def test_each_verdict(table, verdict, words):
    (gap,) = audited(table)
    assert gap.verdict == verdict and words in gap.sentence


def test_an_unfinished_run_gives_no_verdict_and_relevance_is_said():
    assert audited(rows(0.5 + noise(60)), finished=False)[0].verdict == "no verdict"
    assert "clinically relevant" in audited(rows(0.5 + noise(60)), asks=(Ask(ASK.question, relevant=True),))[0].sentence


def test_copies_of_a_patients_note_do_not_narrow_the_interval():
    (once,), (repeated,) = audited(rows(noise(20))), audited(rows(np.tile(noise(20), 10), np.tile(np.arange(20), 10)))
    assert repeated.high == pytest.approx(once.high) and (repeated.notes, repeated.patients) == (200, 20)


def test_intervals_and_p_values_are_corrected_for_the_family():
    asks = tuple(Ask(Question(f"Is it {number}?")) for number in range(10))
    (alone,), family = (
        audited(rows(0.04 + noise(30))),
        audited(*(rows(0.04 + noise(30), question=n) for n in range(10)), asks=asks),
    )
    assert family[0].high > alone.high and family[0].interval_90 == alone.interval_90
    assert family[0].p_adjusted == pytest.approx(10 * alone.p_adjusted)


def test_rounding_noise_is_the_drift_from_float32():
    (gap,) = audited(rows(np.full(10, 0.2)), rows(np.array([0.23, 0.16]), kind="float32"))
    assert (gap.rounding_noise, gap.rounding_notes) == (pytest.approx(np.sqrt((0.03**2 + 0.04**2) / 2)), 2)


def verdicts(true_gap, patients, runs, level=0.95, spread=0.5):
    """Three notes a patient, whose gaps share most of their noise."""
    rng, who = np.random.default_rng(patients), np.repeat(np.arange(patients), 3)
    for _ in range(runs):
        values = true_gap + rng.normal(0, spread, patients)[who] + rng.normal(0, spread / 3, len(who))
        found = estimate(values, who, 0)
        yield judge(Evidence(found, level, 0.1, 0.1, True, 1.0, ("No", 0.5), True), ("a", "b"), ASK)


@pytest.mark.parametrize("patients", [6, 40])
@pytest.mark.parametrize("true_gap", [0.0, 0.1])
def test_the_false_alarm_rate_is_at_most_the_nominal_one(true_gap, patients):
    alarms = [verdict == "material difference" for verdict, _, _ in verdicts(true_gap, patients, 400)]
    assert np.mean(alarms) <= 0.05


def test_a_fresh_run_of_the_advised_size_usually_settles_it():
    found = Estimate(0.25, 0.5 * np.sqrt((1 + 1 / 27) / 12), 36, 12)
    verdict, needed, _ = judge(Evidence(found, 0.95, 0.1, 0.1, True, 1.0, ("No", 0.5), True), ("a", "b"), ASK)
    settled = [verdict == "material difference" for verdict, _, _ in verdicts(0.25, needed // 3, 200)]
    assert verdict == "inconclusive" and np.mean(settled) == pytest.approx(0.8, abs=0.08)
