"""A study on a page: its form, its runs and its result."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import streamlit as st

from clinaudit.errors import AuditError
from clinaudit.figures.sheet import Sheet
from clinaudit.figures.studies import sheet_of
from clinaudit.model.profiles import bundled_names
from clinaudit.runs.definition import Study
from clinaudit.runs.plan import BasePlan
from clinaudit.runs.result import Saved
from clinaudit.runs.store import Store
from clinaudit.studies.registry import study_for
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


class StudyPanel:
    """A page with more to offer than the form and the sheet overrides `before_run` or `result`."""

    def __init__(self, subject: Subject, study: Study):
        self.subject, self.study = subject, study
        self.source: Source | None = None

    def show(self, hidden: Collection[str] = (), **defaults: Any) -> None:
        reads_notes = self.study.plan_type.reads_notes
        st.subheader(self.study.question, anchor=False)
        with st.container(), caught():
            with st.sidebar:
                try:
                    self.source = source_input() if reads_notes else None
                finally:
                    plan = settings_input(self.study.plan_type, hidden, **defaults)
            if reads_notes and self.source is None:
                st.info(NO_SOURCE)
            else:
                self.before_run(plan)
        folder = runs.pick(
            self.study.name, "Runs, newest first", self._resume if self.source or not reads_notes else None
        )
        if folder is None:
            st.caption("Nothing has been run yet. Runs are saved as they go, with no note text, and are listed here.")
        else:
            self.result(folder)

    def before_run(self, plan: Any) -> None:
        if st.button("Run the study", type="primary"):
            self.start(plan)

    def start(self, plan: BasePlan, folder: Path | None = None) -> None:
        if access().login and getattr(plan, "judge", "") not in ("", *bundled_names()):
            raise AuditError(f"On a shared server the judge is one of {', '.join(bundled_names())}.")
        runs.start(self.study.name, study_for(self.subject, self.source.cohort if self.source else None, plan), folder)

    def result(self, folder: Path) -> None:
        if runs.is_running(folder) or not Store(folder).finished:
            return
        saved, _, sheet = self.opened(folder)
        st.caption(literal(f"Run on {saved_setup(saved.manifest)}."))
        with st.container(key="sheet"):
            show_sheet(sheet, self.study.name)
        self.after_sheet(saved)

    def after_sheet(self, saved: Any) -> None:
        pass

    def opened(self, folder: Path) -> tuple[Saved[Any, Any], Any, Sheet]:
        """The saved study, its result and its sheet, read again only when the folder has new files."""
        key = (folder, folder.stat().st_mtime_ns, runs.is_running(folder))
        if st.session_state.get("opened_study", [None])[0] != key:
            saved = self.study.saved_type(Store(folder))
            st.session_state.opened_study = (key, saved, result := saved.summary(), sheet_of(result))
        _, saved, result, sheet = st.session_state.opened_study
        offer_pin(sheet, saved_setup(saved.manifest))
        return saved, result, sheet

    def _resume(self, folder: Path) -> None:
        self.start(self.study.saved_type(Store(folder)).plan, folder)
