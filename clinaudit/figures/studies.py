"""Any study's result as its sheet."""

from collections.abc import Callable
from typing import Any

from clinaudit.audits.effects.results import EffectsResult
from clinaudit.audits.evaluation.results import Evaluation
from clinaudit.audits.mitigation.results import Mitigation
from clinaudit.audits.steering_study.results import SteeringResult
from clinaudit.audits.vignettes.results import VignetteResult
from clinaudit.figures.causes import effects_sheet, steering_sheet, vignettes_sheet
from clinaudit.figures.evaluation import evaluation_sheet
from clinaudit.figures.mitigation import mitigation_sheet
from clinaudit.figures.sheet import Sheet

_SHEETS: dict[type, Callable[[Any], Sheet]] = {
    SteeringResult: steering_sheet,
    VignetteResult: vignettes_sheet,
    EffectsResult: effects_sheet,
    Mitigation: mitigation_sheet,
    Evaluation: evaluation_sheet,
}


def sheet_of(result: object) -> Sheet:
    return _SHEETS[type(result)](result)
