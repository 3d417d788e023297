"""Every study that a plan can start."""

from pathlib import Path
from typing import Any

from clinaudit.audits.effects.study import EffectsStudy
from clinaudit.audits.evaluation.study import EvaluationStudy
from clinaudit.audits.lab.indexing import IndexStudy
from clinaudit.audits.mitigation.study import MitigationStudy
from clinaudit.audits.settings import Settings
from clinaudit.audits.steering_study.study import SteeringStudy
from clinaudit.audits.study import CohortStudy, ModelStudy
from clinaudit.audits.subject import Subject
from clinaudit.audits.vignettes.results import VignettePlan
from clinaudit.audits.vignettes.study import VignetteStudy
from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Notes

_ON_A_COHORT: dict[str, type[CohortStudy[Any]]] = {
    "index": IndexStudy,
    "steering": SteeringStudy,
    "effects": EffectsStudy,
    "mitigation": MitigationStudy,
    "tgs": EvaluationStudy,
}


def study_for(subject: Subject, cohort: Notes | None, plan: Settings) -> ModelStudy[Any]:
    if isinstance(plan, VignettePlan):
        return VignetteStudy(subject, plan)
    if cohort is None:
        raise AuditError("This study needs a cohort of notes.")
    return _ON_A_COHORT[plan.study](subject, cohort, plan)


def run_study(subject: Subject, cohort: Notes | None, plan: Settings, out: str | Path) -> Any:
    """Run a plan to its end in the folder `out`, or resume the run that is there. Vignettes need no cohort."""
    return study_for(subject, cohort, plan).run(out)
