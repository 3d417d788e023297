"""A study on a page: its form, its run and its result."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import streamlit as st

from clinaudit.errors import AuditError
from clinaudit.figures.sheet import Sheet
from clinaudit.figures.studies import sheet_of
from clinaudit.model.profiles import bundled_names
from clinaudit.runs.plan import BasePlan, CohortPlan
from clinaudit.runs.result import RESULT, Saved
from clinaudit.runs.store import Store
from clinaudit.studies.registry import SAVED
from clinaudit.studies.running import study_for
from clinaudit.subject.loaded import Subject
from clinaudit.ui.controls.components import literal
from clinaudit.ui.controls.forms import settings_input
from clinaudit.ui.controls.sources import NO_SOURCE, Source, source_input
from clinaudit.ui.panels.pins import offer_pin
from clinaudit.ui.panels.sheets import show_sheet
from clinaudit.ui.server import runs
from clinaudit.ui.server.service import access
from clinaudit.ui.shell import caught
from clinaudit.workspace.listing import saved_setup

Extra = Callable[[Any, Source | None], None]


def show_study(
    subject: Subject, kind: str, about: str, extra: Extra | None = None, hidden: Collection[str] = ()
) -> None:
    """`extra` draws what a saved study offers beyond its sheet."""
    plan_type, source = SAVED[kind].plan_type, None
    on_a_cohort = issubclass(plan_type, CohortPlan)

    def start(plan: BasePlan, folder: Path | None = None) -> None:
        if access().login and getattr(plan, "judge", "") not in ("", *bundled_names()):
            raise AuditError(f"On a shared server the judge is one of {', '.join(bundled_names())}.")
        runs.start(kind, study_for(subject, source.cohort if source else None, plan), folder)

    st.subheader(about, anchor=False)
    with caught():
        with st.sidebar:
            try:
                source = source_input() if on_a_cohort else None
            finally:
                plan = settings_input(plan_type, hidden)
        if on_a_cohort and source is None:
            st.info(NO_SOURCE)
        elif st.button("Run the study", type="primary"):
            start(plan)
    can_resume = source or not on_a_cohort
    folder = runs.pick(
        kind, "Runs, newest first", (lambda own: start(SAVED[kind](Store(own)).plan, own)) if can_resume else None
    )
    if folder is None:
        st.caption("Nothing has been run yet. Runs are saved as they go, with no note text, and are listed here.")
    elif not runs.is_running(folder) and (folder / RESULT).exists():
        saved, sheet = _opened(kind, folder)
        setup = saved_setup(saved.manifest)
        st.caption(literal(f"Run on {setup}."))
        offer_pin(sheet, setup)
        with st.container(key="sheet"):
            show_sheet(sheet, kind)
        if extra:
            extra(saved, source)


def _opened(kind: str, folder: Path) -> tuple[Saved[Any, Any], Sheet]:
    if st.session_state.get("opened_study", [None])[0] != folder:
        saved = SAVED[kind](Store(folder))
        st.session_state.opened_study = (folder, saved, sheet_of(saved.summary()))
    return st.session_state.opened_study[1:]
