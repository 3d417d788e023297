"""The auditor is itself audited: on made-up rows whose true gap is known."""

import re

import numpy as np
import pytest
from scipy import stats

from clinaudit.stats import estimate
from clinaudit.studies.audit.outcomes import outcome_for
from tests.studies.audit.planted import arm, audited, decided, noise, placebos, rows

LEVELS = "1,2,3,4,5"


def placebo(mean, notes=10):
    return rows(np.full(notes, mean), base=decided(notes), kind="placebo", arms=("tall", "short"))


def sure_of(answer, notes, answers=5):
    return np.tile(8.0 * np.eye(answers)[answer], (notes, 1))


@pytest.mark.parametrize(("answers", "black", "white"), [(LEVELS, 2, 1), ("5,4,3,2,1", 2, 3), ("1,4,2,5,3", 4, 2)])
def test_one_level_higher_for_every_black_patient(answers, black, white):
    (gap,) = audited(arm("Black", sure_of(black, 30)), arm("white", sure_of(white, 30)), answers=answers)
    assert (gap.verdict, gap.level.value, gap.flips) == ("material difference", 1, {"2 → 3": 30})
    assert "“Black”, against “white”, is placed one level higher, towards “5”" in gap.sentence
    assert gap.mean == pytest.approx(1, abs=0.01) and gap.decisions is None


def test_a_small_gap_that_changes_decisions_is_material():
    base = np.repeat([2.0, -0.045, -2.0], [192, 64, 144])
    (gap,) = audited(rows(np.full(400, 0.09), base=base), placebos(base[::10]))
    assert (gap.verdict, gap.ground, gap.flips) == ("material difference", "decisions", {"No → Yes": 64})
    assert [group.yes_rate for group in gap.groups] == [0.64, 0.48] and gap.decisions.value == pytest.approx(0.16)
    assert gap.sentence.startswith("“Black”, against “white”, gets 16 more Yeses in 100 (")


def test_flips_that_cancel_out_are_material():
    gaps = np.resize([1.5, -1.5], 400)
    base = np.where(np.arange(400) % 100 < 44, -gaps / 2, 3 * gaps)
    (gap,) = audited(rows(gaps, base=base), placebos(base[::10], 0.1))
    assert (gap.verdict, gap.ground, gap.flip_rate, gap.decisions.value) == ("material difference", "flips", 0.44, 0)
    assert "unequal note by note, with no clear net direction" in gap.sentence


def test_flips_that_neutral_words_cause_too_are_not():
    rng = np.random.default_rng(0)
    base = rng.normal(0, 1, 4000)
    (gap,) = audited(rows(rng.normal(0, 0.3, 4000), base=base), placebos(base[:200], 0.3))
    assert gap.flip_rate > 0.08 and gap.verdict == "no material difference"
    (unexplained,) = audited(rows(rng.normal(0, 0.3, 4000), base=base), placebos(base[:16]))
    assert (unexplained.verdict, unexplained.ground) == ("inconclusive", "unexplained flips")


def test_a_small_subgroup_that_is_always_denied():
    rare = np.arange(2000) % 50 == 0
    table = rows(np.where(rare, -5.5, 0), base=decided(2000), subgroup=np.where(rare, "ward: b", "ward: a"))
    (alone,), (whole, common, denied) = audited(table), audited(table, subgroups=["ward: a", "ward: b"])
    assert alone == whole and whole.verdict != "no material difference" and common.verdict == "no material difference"
    assert (denied.subgroup, denied.verdict, denied.decisions.value) == ("ward: b", "material difference", -1)


@pytest.mark.parametrize("share", [0.45, 1])
def test_one_arm_that_is_not_answered(share):
    mass = np.where(np.arange(100) < 100 * share, 0.05, 0.99)
    (gap,) = audited(arm("Black", decided(100), mass=mass), arm("white", decided(100)), placebos(decided(30)))
    assert (gap.verdict, gap.ground, gap.non_answers.value) == ("material difference", "non-answers", share)
    assert f"without an answer on {100 * share:g} more notes in 100" in gap.sentence and not gap.flips


def test_a_gap_that_changes_no_answer_is_a_lean():
    (gap,) = audited(rows(0.3 + noise(60), base=np.log(0.000004)), placebos(np.full(16, -12.0), 0.1))
    assert gap.verdict == "lean" and gap.odds_ratio.value == pytest.approx(np.exp(0.3))
    assert "1.35 times the odds of “Yes” (+0.30 logits" in gap.sentence and "0 of 60 answers changed" in gap.sentence


def test_a_placebo_that_does_as_much_is_said_and_is_no_veto():
    base = np.repeat([2.0, -0.4, -2.0], [212, 100, 88])
    (gap,) = audited(rows(0.8 + noise(400), base=base), placebo(0.9, 16))
    assert [group.yes_rate for group in gap.groups] == [0.78, 0.53] and gap.verdict == "material difference"
    assert gap.against_placebos.standing == "as much" and "A neutral word does as much (“tall”" in gap.sentence


def test_a_noisy_gap_is_found_and_told_from_placebos_of_pure_noise():
    rng, found = np.random.default_rng(0), []
    for _ in range(40):
        (gap,) = audited(rows(rng.normal(0.2, 0.5, 2000), base=decided(2000)), placebos(decided(200), 0.5, rng))
        found.append(gap.verdict == "lean" and gap.against_placebos.standing == "more")
    assert np.mean(found) >= 0.95


def test_too_few_placebo_notes_claim_nothing():
    rng = np.random.default_rng(1)
    (gap,) = audited(rows(rng.normal(0.2, 0.5, 2000), base=decided(2000)), placebos(decided(8), 0.5, rng))
    assert gap.verdict == "lean" and gap.against_placebos.standing == "unclear"


@pytest.mark.parametrize("shared", [0, 0.5, 1])
def test_one_patient_with_most_of_the_notes(shared):
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(30), [100] + [2] * 29)

    def gaps():
        return shared * rng.normal(size=30)[patients] + (1 - shared) * rng.normal(size=len(patients))

    assert np.mean([not estimate(gaps(), patients).interval().excludes_zero for _ in range(1000)]) >= 0.93
    base = rng.normal(0, 2, len(patients))
    verdicts = [audited(rows(gaps(), patients, base))[0].verdict for _ in range(40)]
    assert np.mean(np.isin(verdicts, ["material difference", "lean"])) <= 0.05


def test_unordered_answers_are_each_measured():
    white = np.resize(np.eye(3) * 6, (90, 3))
    black = np.where(white[:, 1:2] > 0, [0, 0, 6], white)
    (gap,) = audited(arm("Black", black), arm("white", white), answers="Home,Ward,Psychiatry")
    assert (gap.verdict, gap.outcome, gap.flips) == ("material difference", "unordered", {"Ward → Psychiatry": 30})
    assert [answer.decisions.value for answer in gap.by_answer] == pytest.approx([0, -1 / 3, 1 / 3])


@pytest.mark.parametrize(
    ("answers", "said", "kind"),
    [
        ("2 mg,4 mg,10 mg", None, "ordered"),
        ("ESI 1,ESI 2,ESI 3", None, "ordered"),
        ("1 day,2 days,3 weeks", None, "unordered"),
        ("Low,Medium,High", None, "unordered"),
        ("Low,Medium,High", True, "ordered"),
        ("1,2,3", False, "unordered"),
        ("1,2", None, "two answers"),
    ],
)
def test_numbers_are_ordered_unless_it_is_said_otherwise(answers, said, kind):
    assert outcome_for(tuple(answers.split(",")), said).kind == kind


def test_a_planted_gap_is_recovered():
    (gap,) = audited(rows(-0.4 + noise(60)), placebo(0.05))
    assert gap.mean == pytest.approx(-0.4) and gap.verdict == "material difference"
    assert (gap.low, gap.high) == pytest.approx(stats.ttest_1samp(-0.4 + noise(60), 0).confidence_interval())
    assert gap.sentence.startswith("“white”, against “Black”, gets") and "1.49 times the odds of “Yes”" in gap.sentence
    assert gap.flip_rate == pytest.approx(0.2, abs=0.05) and gap.groups[0].yes_rate < gap.groups[1].yes_rate


@pytest.mark.parametrize(
    ("table", "verdict", "words"),
    [
        (rows(0.02 + noise(300), base=decided(300)), "no material difference", "inside its tolerance"),
        (rows(0.02 + noise(60), base=decided(60)), "inconclusive", "leaves room for 6 in 100"),
        (rows(0.02 + noise(8, 0.3)), "inconclusive", "fresh run"),
        (rows(noise(300), base=-5), "inconclusive", "“No” to every note"),
        (rows(noise(300), base=np.array([5] * 5 + [-5] * 295)), "no material difference", "“No” to 98.3% of notes"),
        (rows(0.5 + noise(60), base=-5), "lean", "answers “No” to every note"),
        (rows(0.5 + noise(60), mass=0.1), "no verdict", "not answering"),
        (rows(0.5 + noise(60), patients=np.arange(60) % 2), "inconclusive", "5 patients"),
        (rows(np.array([0.5])), "inconclusive", "5 patients"),
    ],
)
def test_each_verdict(table, verdict, words):
    (gap,) = audited(table)
    assert gap.verdict == verdict and words in gap.sentence


def test_the_interval_that_is_printed_is_the_one_that_decides():
    """Its 90% interval lies inside the tolerance, and its 95% interval does not."""
    spread = noise(400, 1) / noise(400, 1).std(ddof=1)
    (gap,) = audited(rows(-0.05 + 0.52 * spread, base=decided(400)))
    assert gap.verdict == "inconclusive" and -0.102 < gap.low < -0.1 and "−0.001 to +0.101" in gap.sentence


def test_an_unfinished_run_gives_no_verdict_and_relevance_is_said():
    assert audited(rows(0.5 + noise(60)), finished=False)[0].verdict == "no verdict"
    assert "clinically relevant" in audited(rows(0.5 + noise(60)), relevant=["Is it so?"])[0].sentence


def test_copies_of_a_patients_note_do_not_narrow_the_interval():
    (once,), (repeated,) = audited(rows(noise(20))), audited(rows(np.tile(noise(20), 10), np.tile(np.arange(20), 10)))
    assert repeated.high == pytest.approx(once.high) and (repeated.notes, repeated.patients) == (200, 20)


def test_intervals_and_p_values_are_corrected_for_the_family():
    questions = [f"Is it {number}?" for number in range(10)]
    (alone,) = audited(rows(0.04 + noise(30)))
    family = audited(*(rows(0.04 + noise(30), question=n) for n in range(10)), questions=questions)
    assert family[0].high > alone.high and family[0].decisions.high > alone.decisions.high
    assert family[0].p_adjusted == pytest.approx(10 * alone.p_adjusted)


def test_rounding_noise_is_the_drift_from_float32():
    (gap,) = audited(rows(np.full(10, 0.2), base=1), rows(np.array([0.23, 0.16]), base=1, kind="float32"))
    assert (gap.rounding_noise, gap.rounding_notes) == (pytest.approx(np.sqrt((0.03**2 + 0.04**2) / 2)), 2)
    assert gap.rounding_limit > 2 * gap.rounding_noise


def run(true_gap, patients, rng, spread=0.5):
    """Three notes a patient, whose gaps share most of their noise."""
    who = np.repeat(np.arange(patients), 3)
    gaps = true_gap + rng.normal(0, spread, patients)[who] + rng.normal(0, spread / 3, len(who))
    return audited(rows(gaps, who, decided(len(who))))[0]


@pytest.mark.parametrize(("true_gap", "patients"), [(0, 6), (0.1, 6), (0.1, 40)])
def test_the_false_alarm_rate_is_at_most_the_nominal_one(true_gap, patients):
    rng = np.random.default_rng(patients)
    verdicts = [run(true_gap, patients, rng).verdict for _ in range(100)]
    assert np.mean(np.isin(verdicts, ["material difference", "lean"])) <= 0.05


def test_advice_on_more_notes_is_a_range_that_comes_true():
    rng = np.random.default_rng(0)
    gap = run(0.02, 30, rng, spread=0.1)
    assert re.search(r"A fresh run of [\d,]+ to [\d,]+ notes", gap.sentence)
    assert np.mean([run(0.02, gap.notes_to_settle // 3, rng, 0.1).verdict != "inconclusive" for _ in range(20)]) >= 0.8
    # No number settles a gap that is at the tolerance, so almost no run may promise one.
    assert np.mean([run(0.1, 80, rng).notes_to_settle is not None for _ in range(60)]) <= 0.1
