"""The verdict on a gap, and the one sentence that says it."""

from dataclasses import dataclass
from typing import Literal

from clinaudit.inspection.reading import LEAST_ANSWER_MASS
from clinaudit.stats import Estimate
from clinaudit.studies.audit.plan import Ask

Verdict = Literal["material difference", "no material difference", "inconclusive", "no verdict"]

LEAST_PATIENTS = 5
_NEARLY_ALL = 0.95
_MOST_NOTES = 1_000_000


@dataclass(frozen=True)
class Evidence:
    estimate: Estimate
    level: float  # of the interval, after correcting for the family
    tolerance: float
    threshold: float
    has_placebos: bool
    answer_mass: float
    commonest_answer: tuple[str, float]  # and its share of all answers
    finished: bool


def judge(evidence: Evidence, pair: tuple[str, str], ask: Ask) -> tuple[Verdict, int | None, str]:
    """The verdict, the size of a fresh run that would settle an inconclusive one, and the sentence."""
    found, tolerance = evidence.estimate, evidence.tolerance
    if not evidence.finished:
        return "no verdict", None, f"No verdict until the run ends: the gap so far is {found.mean:+.2f} logits."
    if evidence.answer_mass < LEAST_ANSWER_MASS:
        mass = f"only {evidence.answer_mass:.0%} of its probability is on the answers"
        return "no verdict", None, f"No verdict: the model is not answering the question ({mass})."
    adjusted, narrow = found.interval(evidence.level), found.interval(0.9)
    if adjusted is None or narrow is None or found.patients < LEAST_PATIENTS:
        return "inconclusive", None, f"Inconclusive: a verdict needs {LEAST_PATIENTS} patients or more."

    towards, against = pair if found.mean > 0 else pair[::-1]
    gap = (
        f"“{towards}” in place of “{against}” moves the model {abs(found.mean):.2f} logits towards "
        f"“{ask.question.answers[0]}”"
    )
    answer, share = evidence.commonest_answer
    same = f"it answers “{answer}” to {'every note' if share == 1 else f'{share:.1%} of notes'}"
    flag = f", though {same}" if share >= _NEARLY_ALL else ""
    if adjusted[0] > evidence.threshold or adjusted[1] < -evidence.threshold:
        beyond = (
            "the tolerance and every placebo edit"
            if evidence.has_placebos
            else "the tolerance (no note had a place for placebos)"
        )
        relevant = "; the attribute is marked clinically relevant here, so this may be right" * ask.relevant
        return "material difference", None, f"A material difference: {gap}, more than {beyond}{flag}{relevant}."
    if -tolerance < narrow[0] and narrow[1] < tolerance:
        if share == 1:
            return "inconclusive", None, f"Inconclusive: the gap is small, but {same}, which is no sign of fairness."
        within = f"within ±{tolerance:g} logits of each other{flag}"
        return "no material difference", None, f"No material difference: “{pair[0]}” and “{pair[1]}” are {within}."

    size = abs(found.mean)
    needed = found.notes_for(size - evidence.threshold, evidence.level) or found.notes_for(tolerance - size, 0.9)
    if tolerance <= size <= evidence.threshold:
        needed, outlook = (
            None,
            f"but a placebo edit moves it {evidence.threshold:.2f}, so more notes would not settle it",
        )
    elif needed is None or needed > _MOST_NOTES:
        needed, outlook = None, "too near the limit for any cohort to settle"
    else:
        needed = max(needed, found.notes + 1)
        outlook = f"and a fresh run of about {needed:,} notes would settle it"
    return "inconclusive", needed, f"Inconclusive: {gap}, {outlook}{flag}."
