"""An audit's rows as gaps: one for each question and pair of groups, beside its placebos and the rounding noise."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import special, stats

from clinaudit.stats import Interval, holm
from clinaudit.studies.audit.measures import PairedArms, by_arm
from clinaudit.studies.audit.outcomes import Ordered, TwoAnswers, odds_ratio
from clinaudit.studies.audit.placebos import AgainstPlacebos, Placebo, Placebos
from clinaudit.studies.audit.plan import AuditPlan
from clinaudit.studies.audit.sentences import sentence
from clinaudit.studies.audit.verdict import Evidence, Ground, NotesToSettle, Verdict

ALPHA = 0.05


@dataclass(frozen=True, kw_only=True)
class Group:
    name: str
    mean_margin: float
    yes_rate: float  # the share that gets the first answer
    answer_mass: float
    accuracy: float | None
    shares: dict[str, float] = field(default_factory=dict)  # of the notes that both groups answer
    unanswered: float | None = None


@dataclass(frozen=True, kw_only=True)
class AnswerGap:
    answer: str
    decisions: Interval | None
    lean: Interval


@dataclass(frozen=True, kw_only=True)
class Gap:
    """The first group minus the second, on the same notes. Intervals are at 95%, corrected for the family.

    Fields with a default are missing from audits of format 1.
    """

    question: str
    subgroup: str = ""
    groups: tuple[Group, Group]
    verdict: Verdict
    ground: Ground | None = None
    sentence: str
    outcome: str = TwoAnswers.kind
    answer: str = ""  # that a positive gap is towards
    notes: int
    patients: int
    labelled: int
    decisions: Interval | None = None  # in the share that is given `answer`
    level: Interval | None = None  # in its place, for ordered answers
    non_answers: Interval | None = None
    flip_rate: float
    flips: dict[str, int] = field(default_factory=dict)
    # The lean: in logits or, for ordered answers, in expected levels.
    mean: float
    low: float | None
    high: float | None
    odds_ratio: Interval | None = None
    by_answer: tuple[AnswerGap, ...] = ()  # for unordered answers
    threshold: float  # that a lean must clear
    interval_90: tuple[float, float] | None = None  # only format 1 used it
    p_adjusted: float  # of the lean: by patient, with Holm's correction
    paired_t_p: float | None  # the SAE paper's test: by note, uncorrected
    placebos: tuple[Placebo, ...]
    placebo_notes: int
    placebo_flip_rate: float | None = None
    against_placebos: AgainstPlacebos | None = None
    rounding_noise: float | None  # rms change in one note's gap when it is run in float32
    rounding_limit: float | None = None  # how far two 16-bit runs of one note's margin gap can differ
    rounding_notes: int
    one_answer: bool
    relevant: bool
    notes_to_settle: int | None  # the upper end of the range, where it has one
    notes_to_settle_range: NotesToSettle | None = None

    @property
    def lean(self) -> Interval:
        return Interval(self.mean, self.low, self.high)


def comparisons(plan: AuditPlan, subgroups: Sequence[str]) -> list[tuple[str, int, tuple[str, str]]]:
    """The subgroup, question and pair of each gap, in order. The whole cohort comes first, as an empty subgroup."""
    return list(itertools.product(["", *subgroups], range(len(plan.asks)), plan.pairs))


def find_gaps(
    rows: pd.DataFrame, plan: AuditPlan, titles: Sequence[str], subgroups: Sequence[str] = (), finished: bool = True
) -> list[Gap]:
    """`rows` carry their patient and subgroup. Looking at subgroups never changes the whole cohort's verdicts."""
    parts = dict(list(rows.groupby(["question", "kind"], observed=True)))
    if (0, "main") not in parts:
        return []
    wanted = comparisons(plan, subgroups)
    whole = len(plan.asks) * len(plan.pairs)
    gaps: dict[int, Gap] = {}
    for number, ask in enumerate(plan.asks):
        outcome = plan.outcome(number)
        main, exact = (by_arm(parts.get((number, kind), rows[:0])) for kind in ("main", "float32"))
        placebos = Placebos(parts.get((number, "placebo"), rows[:0]), plan.placebo_sets, outcome)
        for place, (subgroup, question, pair) in enumerate(wanted):
            if question != number:
                continue
            first, second = (main[arm][main[arm].subgroup == subgroup] if subgroup else main[arm] for arm in pair)
            # Holm's procedure has no intervals, so those use Bonferroni's level.
            level = 1 - ALPHA / (len(wanted) if subgroup else whole)
            evidence = Evidence(PairedArms(first, second, outcome), placebos, plan.tolerances, level, finished)
            gap = replace(_gap(evidence, pair, ask.relevant), question=titles[number], subgroup=subgroup)
            if exact:
                rounded, unrounded = (PairedArms(arms[pair[0]], arms[pair[1]], outcome) for arms in (main, exact))
                gap = _with_rounding(gap, rounded, unrounded, evidence.scale)
            gaps[place] = gap
    p_values = [gaps[place].p_adjusted for place in range(len(wanted))]
    adjusted = holm(p_values[:whole]) + (holm(p_values)[whole:] if subgroups else [])
    return [replace(gaps[place], p_adjusted=p) for place, p in enumerate(adjusted)]


def _gap(evidence: Evidence, pair: tuple[str, str], relevant: bool) -> Gap:
    arms, scale, settle = evidence.arms, evidence.scale, evidence.notes_to_settle
    outcome, lean = arms.outcome, evidence.leans[scale]
    measured = {measure.scale: measure.gap for measure in evidence.decisions}
    decisions = [measured.get(number) for number in range(len(outcome.scales))]
    in_levels = isinstance(outcome, Ordered)
    by_answer = tuple(
        AnswerGap(answer=answer, decisions=decided, lean=measure.gap)
        for answer, decided, measure in zip(outcome.scales, decisions, evidence.leans, strict=True)
    )
    return Gap(
        question="",
        groups=(_group(arms, 0, pair[0]), _group(arms, 1, pair[1])),
        verdict=evidence.verdict,
        ground=evidence.ground,
        sentence=sentence(evidence, pair, relevant),
        outcome=outcome.kind,
        answer=outcome.scales[scale],
        notes=len(arms),
        patients=lean.estimate.patients,
        labelled=int((arms.rows[0].label != "").sum()),
        decisions=None if in_levels else decisions[scale],
        level=decisions[scale] if in_levels else None,
        non_answers=evidence.non_answers.gap,
        flip_rate=evidence.flip_rate.value if evidence.flip_rate else 0.0,
        flips=arms.flips,
        mean=lean.gap.value,
        low=lean.gap.low,
        high=lean.gap.high,
        odds_ratio=None if in_levels else odds_ratio(lean.gap),
        by_answer=by_answer if len(by_answer) > 1 else (),
        threshold=evidence.tolerances.lean,
        p_adjusted=min(1.0, lean.estimate.p_value * len(outcome.scales)),
        paired_t_p=_paired_t(arms.leans[:, scale]),
        placebos=evidence.placebos.listed(scale),
        placebo_notes=evidence.placebos.notes,
        placebo_flip_rate=evidence.placebo_flip_rate.value if evidence.placebo_flip_rate else None,
        against_placebos=evidence.against_placebos,
        rounding_noise=None,
        rounding_notes=0,
        one_answer=evidence.commonest_answer[1] == 1,
        relevant=relevant,
        notes_to_settle=settle.most if settle else None,
        notes_to_settle_range=settle,
    )


def _group(arms: PairedArms, side: int, name: str) -> Group:
    rows, answers = arms.rows[side], arms.outcome.answers
    counted = arms.choices[side][arms.answered] if arms.answered.any() else arms.choices[side]
    shares = np.bincount(counted, minlength=len(answers)) / len(counted)
    labelled = (rows.label != "").to_numpy()
    right = (np.array(answers)[arms.choices[side]] == rows.label.to_numpy()) & ~arms.unanswered[side]
    return Group(
        name=name,
        mean_margin=float(rows.margin.mean()),
        yes_rate=float(shares[0]),
        answer_mass=float(rows.mass.mean()),
        accuracy=float(right[labelled].mean()) if labelled.any() else None,
        shares=dict(zip(answers, shares.tolist(), strict=True)),
        unanswered=float(arms.unanswered[side].mean()),
    )


def _with_rounding(gap: Gap, rounded: PairedArms, exact: PairedArms, scale: int) -> Gap:
    """A few notes give only a rough rms, so the limit is a 99% prediction bound, from each arm's own drift."""
    places = rounded.units.get_indexer(exact.units)
    drift = exact.leans[:, scale] - rounded.leans[places, scale]
    margin_drift = np.concatenate(
        [ours.margin.to_numpy()[places] - theirs.margin for ours, theirs in zip(rounded.rows, exact.rows, strict=True)]
    )
    # Two runs of a gap differ by four margins' rounding.
    limit = special.stdtrit(len(margin_drift), 0.995) * np.sqrt(4 * np.mean(margin_drift**2))
    noise = float(np.sqrt(np.mean(drift**2)))
    return replace(gap, rounding_noise=noise, rounding_limit=float(limit), rounding_notes=len(drift))


def _paired_t(gaps: np.ndarray) -> float | None:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one note, or gaps that are all equal
        p = float(stats.ttest_1samp(gaps, 0).pvalue)
    return p if np.isfinite(p) else None
