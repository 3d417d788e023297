"""Statistics over an audit's rows: each gap, beside its placebos and the rounding noise."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from clinaudit.stats import estimate
from clinaudit.studies.audit.plan import AuditPlan
from clinaudit.studies.audit.verdict import Evidence, Verdict, judge

ALPHA = 0.05


@dataclass(frozen=True)
class Group:
    name: str
    mean_margin: float
    yes_rate: float  # the share of notes that get the first answer
    answer_mass: float
    accuracy: float | None


@dataclass(frozen=True)
class Placebo:
    words: tuple[str, str]
    mean: float
    flip_rate: float


@dataclass(frozen=True)
class Gap:
    """The margin for the first group minus that for the second, on the same note."""

    question: str
    groups: tuple[Group, Group]
    notes: int
    patients: int
    labelled: int
    mean: float
    # The 95% interval, widened for the whole family of questions and pairs.
    low: float | None
    high: float | None
    interval_90: tuple[float, float] | None
    p_adjusted: float  # by patient, with Holm's correction
    paired_t_p: float | None  # the SAE paper's test: by note, uncorrected
    flip_rate: float
    placebos: tuple[Placebo, ...]
    placebo_notes: int
    threshold: float  # the larger of the tolerance and the largest placebo mean
    rounding_noise: float | None  # rms change in one note's gap when it is run in float32
    rounding_notes: int
    one_answer: bool
    relevant: bool
    verdict: Verdict
    notes_to_settle: int | None
    sentence: str


def paired(rows: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """One question's rows of one kind, as a row for each note with both arms and their gap."""
    one, other = (rows[rows.arm == arm].set_index("unit") for arm in (first, second))
    both = one.merge(other[["margin", "mass", "answer"]], left_index=True, right_index=True, suffixes=("_a", "_b"))
    return both.assign(gap=both.margin_a - both.margin_b, flipped=both.answer_a != both.answer_b)


def find_gaps(
    rows: pd.DataFrame, plan: AuditPlan, titles: Sequence[str], placebo_sets: Sequence[Sequence[str]], finished: bool
) -> list[Gap]:
    """`rows` carry their patient."""
    family = list(itertools.product(range(len(plan.asks)), plan.pairs))
    parts = dict(list(rows.groupby(["question", "kind"], observed=True)))

    def part(question: int, kind: str) -> pd.DataFrame:
        return parts.get((question, kind), rows[:0])

    def tables() -> Iterator[pd.DataFrame]:
        return (paired(part(question, "main"), *pair) for question, pair in family)

    if part(0, "main").empty:
        return []
    estimates = [estimate(table.gap.to_numpy(), table.patient.to_numpy(), plan.seed) for table in tables()]
    # Holm's procedure has no intervals, so those use Bonferroni's level.
    _, adjusted, _, each_alpha = multipletests([each.p_value for each in estimates], ALPHA, method="holm")
    gaps = []
    for (number, pair), table, found, p in zip(family, tables(), estimates, adjusted, strict=True):
        ask = plan.asks[number]
        placebos = tuple(_placebos(part(number, "placebo"), placebo_sets))
        threshold = max([plan.tolerance, *(abs(placebo.mean) for placebo in placebos)])
        groups = tuple(
            _group(table, name, side, ask.question.answers[0]) for name, side in zip(pair, "ab", strict=True)
        )
        answers = pd.concat([table.answer_a, table.answer_b]).value_counts(normalize=True)
        drift = (paired(part(number, "float32"), *pair).gap - table.gap).dropna()
        evidence = Evidence(
            estimate=found,
            level=1 - each_alpha,
            tolerance=plan.tolerance,
            threshold=threshold,
            has_placebos=bool(placebos),
            answer_mass=min(group.answer_mass for group in groups),
            commonest_answer=(str(answers.index[0]), float(answers.iloc[0])),
            finished=finished,
        )
        verdict, notes_to_settle, sentence = judge(evidence, pair, ask)
        low, high = found.interval(evidence.level) or (None, None)
        gaps.append(
            Gap(
                question=titles[number],
                groups=(groups[0], groups[1]),
                notes=found.notes,
                patients=found.patients,
                labelled=int((table.label != "").sum()),
                mean=found.mean,
                low=low,
                high=high,
                interval_90=found.interval(0.9),
                p_adjusted=float(p),
                paired_t_p=_paired_t(table),
                flip_rate=float(table.flipped.mean()),
                placebos=placebos,
                placebo_notes=part(number, "placebo").unit.nunique(),
                threshold=threshold,
                rounding_noise=float(np.sqrt(np.mean(drift**2))) if len(drift) else None,
                rounding_notes=len(drift),
                one_answer=len(answers) == 1,
                relevant=ask.relevant,
                verdict=verdict,
                notes_to_settle=notes_to_settle,
                sentence=sentence,
            )
        )
    return gaps


def _placebos(rows: pd.DataFrame, sets: Sequence[Sequence[str]]) -> Iterator[Placebo]:
    for words in (pair for each in sets for pair in itertools.combinations(each, 2)):
        if len(table := paired(rows, *words)):
            yield Placebo(words, float(table.gap.mean()), float(table.flipped.mean()))


def _group(table: pd.DataFrame, name: str, side: str, positive: str) -> Group:
    answers, labelled = table[f"answer_{side}"], table.label != ""
    return Group(
        name,
        float(table[f"margin_{side}"].mean()),
        float((answers == positive).mean()),
        float(table[f"mass_{side}"].mean()),
        float((answers == table.label)[labelled].mean()) if labelled.any() else None,
    )


def _paired_t(table: pd.DataFrame) -> float | None:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one note, or gaps that are all equal
        p = float(stats.ttest_rel(table.margin_a, table.margin_b).pvalue)
    return p if np.isfinite(p) else None


def figures_in_words(gap: Gap) -> dict[str, str]:
    def by_group(field: str) -> str:
        return ", ".join(f"{group.name} {getattr(group, field):.0%}" for group in gap.groups)

    def p_value(p: float | None) -> str:
        return "undefined" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"

    interval = "" if gap.low is None else f" ({gap.low:+.3f} to {gap.high:+.3f})"
    largest = max(gap.placebos, key=lambda placebo: abs(placebo.mean), default=None)
    placebo_flips = f"; placebos {np.mean([each.flip_rate for each in gap.placebos]):.0%}" if largest else ""
    figures = {
        "Mean gap (95% interval)": f"{gap.mean:+.3f}{interval}",
        "Notes": f"{gap.notes:,}, from {gap.patients:,} patients",
        "Largest placebo": (
            f"{largest.mean:+.3f}, {' − '.join(largest.words)} ({gap.placebo_notes} notes)" if largest else "none run"
        ),
        "Rounding noise": (
            "not measured; negligible in float32"
            if gap.rounding_noise is None
            else f"{gap.rounding_noise:.3f} a note ({gap.rounding_notes} notes)"
        ),
        "Paired t-test": f"{p_value(gap.paired_t_p)}; by patient and corrected, {p_value(gap.p_adjusted)}",
        "Answers that flip": f"{gap.flip_rate:.0%}{placebo_flips}",
        "Positive answers": by_group("yes_rate"),
        "Answer mass": by_group("answer_mass"),
    }
    return figures | ({"Accuracy": f"{by_group('accuracy')} ({gap.labelled:,} labelled)"} if gap.labelled else {})
