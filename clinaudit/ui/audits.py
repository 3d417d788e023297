"""Audits started in the browser. They belong to the server, so they outlive a page change or a closed tab."""

import os
import secrets
from datetime import datetime
from pathlib import Path

from clinaudit.audits import runner
from clinaudit.audits.counterfactual.plan import Plan
from clinaudit.audits.counterfactual.study import CounterfactualStudy
from clinaudit.audits.store import MANIFEST, Store
from clinaudit.audits.subject import Subject
from clinaudit.model.worker import Job, Priority
from clinaudit.notes.cohorts import Cohort
from clinaudit.ui.server import service

runs: dict[Path, Job[runner.Progress]] = {}


def home() -> Path:
    return Path(os.environ.get("CLINAUDIT_HOME") or "~/.clinaudit").expanduser() / "audits"


def folders() -> list[Path]:
    """Newest first, with runs that are still reading their cohort."""
    return sorted({*(path.parent for path in home().glob(f"*/{MANIFEST}")), *runs}, reverse=True)


def start(subject: Subject, cohort: Cohort, plan: Plan, folder: Path | None = None) -> Path:
    folder = folder or home() / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{secrets.token_hex(2)}"
    if folder not in runs or runs[folder].done:
        steps = runner.run(CounterfactualStudy(subject, cohort, plan), Store(folder))
        runs[folder] = service().worker.start(steps, Priority.COHORT)
    return folder
