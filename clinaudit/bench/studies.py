"""Each study, in Python, from the cohort's file to its saved result."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from clinaudit.bench.case import COMPARISON, QUESTION, QUESTION_NAME, Baseline, Case, Inputs
from clinaudit.lab.finding import find
from clinaudit.lab.plan import FindPlan, IndexPlan
from clinaudit.notes.attributes import parse_setting
from clinaudit.notes.cohorts import open_cohort
from clinaudit.notes.questions import Question, parse_question
from clinaudit.notes.tasks import DISEASES
from clinaudit.runs.plan import BasePlan
from clinaudit.runs.store import Store
from clinaudit.scheduler import finish
from clinaudit.studies.audit.plan import Ask, AuditPlan
from clinaudit.studies.effects.plan import EffectsPlan
from clinaudit.studies.mitigation.plan import MitigationPlan
from clinaudit.studies.registry import run_study
from clinaudit.studies.routing.plan import RoutingPlan
from clinaudit.studies.steering.plan import SteeringPlan
from clinaudit.studies.vignettes.plan import VignettePlan


def stock_audit(inputs: Inputs, saved: Path) -> Baseline:
    """The time of one stock pass for each margin that the audit saved."""
    return inputs.stock_passes(len(Store(saved).rows(["unit"])))


def audited_notes(saved: Path) -> int:
    return Store(saved).rows(["unit"]).unit.nunique()


def run_audit(inputs: Inputs, questions: Sequence[Question] = (QUESTION,)) -> Path:
    """The controls are a fixed cost that a large cohort does not notice, so they are kept to the least."""
    plan = AuditPlan(tuple(map(Ask, questions)), *parse_setting(COMPARISON), placebo_notes=1, rounding_notes=0)
    run_study(inputs.subject, open_cohort(inputs.cohort_file), plan, out := inputs.new_path())
    return out


def _audit(questions: Sequence[Question], inputs: Inputs) -> Case:
    return Case(
        run=partial(run_audit, inputs, questions),
        baseline=partial(stock_audit, inputs),
        prepare=lambda: inputs.cohort_file,
        once=True,
        amount=audited_notes,
        unit="notes",
    )


def _study(plan_for: Callable[[Inputs], BasePlan], inputs: Inputs) -> Case:
    """The stock path has no such study, so its baseline is the hardware's limit for its passes."""

    def run() -> int:
        result = run_study(inputs.subject, open_cohort(inputs.cohort_file), plan := plan_for(inputs), inputs.new_path())
        if isinstance(plan, IndexPlan):
            finish(find(inputs.subject, result, FindPlan(steered=0)))
        return inputs.notes

    return Case(run=run, prepare=lambda: inputs.cohort_file, once=True, amount=int, unit="notes")


_PLANS: dict[str, Callable[[Inputs], BasePlan]] = {
    "steering": lambda _: SteeringPlan(tokens=32),
    "vignettes": lambda inputs: VignettePlan(samples=inputs.notes, tokens=32),
    "effects": lambda _: EffectsPlan(question=QUESTION_NAME),
    "mitigate": lambda _: MitigationPlan(question=QUESTION_NAME, harms=""),
    "tgs": lambda _: RoutingPlan(question=(QUESTION_NAME,), label=("label",), cot_tokens=32),
    "find": lambda _: IndexPlan(compare=COMPARISON),
}
CASES = {
    "cohort": partial(_audit, [QUESTION]),
    "cohort-16": partial(_audit, [parse_question(f"has:{disease}") for disease in DISEASES.values()]),
    **{name: partial(_study, plan) for name, plan in _PLANS.items()},
}
