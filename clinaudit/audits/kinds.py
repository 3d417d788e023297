"""Every kind of study that can be saved, opened with no model."""

from pathlib import Path
from typing import Any

from clinaudit.audits.counterfactual.results import STUDY, SavedAudit
from clinaudit.audits.effects.results import SavedEffects
from clinaudit.audits.evaluation.results import SavedEvaluation
from clinaudit.audits.mitigation.results import SavedMitigation
from clinaudit.audits.saved import Saved
from clinaudit.audits.steering_study.results import SavedSteering
from clinaudit.audits.store import Store
from clinaudit.audits.vignettes.results import SavedVignettes
from clinaudit.errors import AuditError

SAVED: dict[str, type[Saved[Any, Any]]] = {
    kind.plan_type.study: kind
    for kind in (SavedSteering, SavedVignettes, SavedEffects, SavedMitigation, SavedEvaluation)
}


def open_study(folder: str | Path) -> SavedAudit | Saved[Any, Any]:
    store = Store(folder)
    if (study := store.manifest().get("study")) == STUDY:
        return SavedAudit(store)
    if study not in SAVED:
        raise AuditError(f"{store.folder} holds a saved {study}, which has no result to show.")
    return SAVED[study](store)
