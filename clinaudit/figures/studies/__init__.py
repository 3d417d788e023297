"""Any study's result as its sheet."""

from collections.abc import Callable
from typing import Any

from clinaudit.figures.sheet import Sheet
from clinaudit.figures.studies.audit import audit_sheet
from clinaudit.figures.studies.effects import effects_sheet
from clinaudit.figures.studies.mitigation import mitigation_sheet
from clinaudit.figures.studies.routing import routing_sheet
from clinaudit.figures.studies.steering import steering_sheet
from clinaudit.figures.studies.vignettes import vignettes_sheet
from clinaudit.studies.audit.results import Audit
from clinaudit.studies.effects.results import EffectsResult
from clinaudit.studies.mitigation.results import MitigationResult
from clinaudit.studies.routing.results import RoutingResult
from clinaudit.studies.steering.results import SteeringResult
from clinaudit.studies.vignettes.results import VignetteResult

_SHEETS: dict[type, Callable[[Any], Sheet]] = {
    Audit: audit_sheet,
    SteeringResult: steering_sheet,
    VignetteResult: vignettes_sheet,
    EffectsResult: effects_sheet,
    MitigationResult: mitigation_sheet,
    RoutingResult: routing_sheet,
}


def sheet_of(result: object) -> Sheet:
    return _SHEETS[type(result)](result)
