"""Every kind of study that can be saved, opened with no model."""

from pathlib import Path
from typing import Any

from clinaudit.errors import AuditError
from clinaudit.runs.result import Saved
from clinaudit.runs.store import Store
from clinaudit.studies.audit.results import STUDY, SavedAudit
from clinaudit.studies.effects.results import SavedEffects
from clinaudit.studies.mitigation.results import SavedMitigation
from clinaudit.studies.routing.results import SavedRouting
from clinaudit.studies.steering.results import SavedSteering
from clinaudit.studies.vignettes.results import SavedVignettes

SAVED: dict[str, type[Saved[Any, Any]]] = {
    kind.plan_type.study: kind for kind in (SavedSteering, SavedVignettes, SavedEffects, SavedMitigation, SavedRouting)
}


def open_study(folder: str | Path) -> SavedAudit | Saved[Any, Any]:
    store = Store(folder)
    if (study := store.manifest().get("study")) == STUDY:
        return SavedAudit(store)
    if study not in SAVED:
        raise AuditError(f"{store.folder} holds a saved {study}, which has no result to show.")
    return SAVED[study](store)
