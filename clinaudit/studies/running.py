"""Every study that a plan can start."""

from pathlib import Path
from typing import Any

from clinaudit.errors import AuditError
from clinaudit.lab.indexing import IndexStudy
from clinaudit.notes.cohorts import Notes
from clinaudit.runs.plan import BasePlan
from clinaudit.runs.study import CohortStudy, ModelStudy
from clinaudit.studies.effects.study import EffectsStudy
from clinaudit.studies.mitigation.study import MitigationStudy
from clinaudit.studies.routing.study import RoutingStudy
from clinaudit.studies.steering.study import SteeringStudy
from clinaudit.studies.vignettes.plan import VignettePlan
from clinaudit.studies.vignettes.study import VignetteStudy
from clinaudit.subject.loaded import Subject

_ON_A_COHORT: dict[str, type[CohortStudy[Any]]] = {
    "index": IndexStudy,
    "steering": SteeringStudy,
    "effects": EffectsStudy,
    "mitigation": MitigationStudy,
    "tgs": RoutingStudy,
}


def study_for(subject: Subject, cohort: Notes | None, plan: BasePlan) -> ModelStudy[Any]:
    if isinstance(plan, VignettePlan):
        return VignetteStudy(subject, plan)
    if cohort is None:
        raise AuditError("This study needs a cohort of notes.")
    return _ON_A_COHORT[plan.study](subject, cohort, plan)


def run_study(subject: Subject, cohort: Notes | None, plan: BasePlan, out: str | Path) -> Any:
    """Run a plan to its end in the folder `out`, or resume the run that is there. Vignettes need no cohort."""
    return study_for(subject, cohort, plan).run(out)
