"""The Latents page: index a cohort, then find, read and describe latents."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import streamlit as st

from clinaudit.lab.catalog import Catalog, WordStatistics, require_same_sae, word_statistics
from clinaudit.lab.index import Index
from clinaudit.lab.indexing import IndexStudy
from clinaudit.lab.plan import IndexPlan
from clinaudit.notes.cohorts import Notes
from clinaudit.runs import runner
from clinaudit.runs.store import Store
from clinaudit.scheduler import Job
from clinaudit.subject.loaded import Subject
from clinaudit.ui.controls.forms import settings_input
from clinaudit.ui.controls.latent_picker import NO_SAE
from clinaudit.ui.controls.sources import Source, source_input
from clinaudit.ui.controls.widgets import choice, kept
from clinaudit.ui.panels import lab_describe, lab_find, lab_read
from clinaudit.ui.server import runs, scratch
from clinaudit.ui.server.jobs import session_jobs
from clinaudit.ui.shell import caught
from clinaudit.workspace import listing

_TABS = {"Find": lab_find.show, "Read": lab_read.show, "Describe": lab_describe.show}


@dataclass(frozen=True)
class _Unsaved:
    """Numbers alone, in a private folder that goes with the session."""

    folder: TemporaryDirectory[str]
    cohort: Notes
    job: Job[runner.Progress]


def show(subject: Subject) -> None:
    if not subject.dictionaries:
        st.info(NO_SAE)
        return
    tab = kept(st.radio, "Step", "Read", _TABS, key="lab_tab", horizontal=True, label_visibility="collapsed")
    index = None
    with st.sidebar, caught():
        source = _index_form(subject)
        index = _pick_index(subject, source)
    statistics = None
    if index:
        statistics = session_jobs().wait("lab words", index, lambda: _read(index), "Reading the index", own_thread=True)
    catalog = Catalog(subject, index.layer if index else next(iter(subject.dictionaries)), statistics)
    _TABS[tab](subject, catalog, index)


def _read(index: Index) -> WordStatistics:
    _ = index.grouping_columns  # cached, so that no panel has to read the cohort while it is drawn
    return word_statistics(index)


def _index_form(subject: Subject) -> Source | None:
    source = None
    with caught():
        try:
            source = source_input()
        finally:
            plan = settings_input(IndexPlan)
        keep = kept(st.checkbox, "Save the index, which holds the notes' text", False, key="keep_index")
        if st.button("Index the notes", type="primary", disabled=source is None) and source:
            study = IndexStudy(subject, source.cohort, plan, keep)
            if not keep and (earlier := st.session_state.get("unsaved")):
                earlier.job.cancel()
            st.session_state.index_kind = "saved" if keep else "unsaved"
            if keep:
                runs.start("index", study)
            else:
                folder = scratch.new_folder()
                job = runs.launch(study, Path(folder.name))
                st.session_state.unsaved = _Unsaved(folder=folder, cohort=source.cohort, job=job)
    return source


def _pick_index(subject: Subject, source: Source | None) -> Index | None:
    state = st.session_state
    unsaved: _Unsaved | None = state.get("unsaved")
    kinds = {"unsaved": "This session's"} if unsaved else {}
    kinds |= {"saved": "A saved one"} if "open_index" in state or listing.saved_studies(state.home, ["index"]) else {}
    kind = (
        choice("Index", kinds, key="index_kind", widget=st.radio, horizontal=True)
        if len(kinds) > 1
        else next(iter(kinds), None)
    )
    if kind == "unsaved" and unsaved:
        if not unsaved.job.done:
            runs.show_progress(unsaved.job)
            return None
        unsaved.job.future.result()
        index = _opened(subject, Path(unsaved.folder.name), unsaved.cohort)
        if index and st.button("Save it, with the notes' text"):
            state.open_index = index.save(state.home / "audits" / listing.new_name()).store.folder
            state.index_kind = "saved"
            st.rerun()
        return index

    def resume(folder: Path) -> None:
        assert source
        plan = IndexPlan(**Store(folder).manifest()["plan"])
        runs.start("index", IndexStudy(subject, source.cohort, plan, keep_text=True), folder)

    folder = runs.pick("index", "Saved indexes", resume if source else None) if kind else None
    return _opened(subject, folder, None) if folder and not runs.is_running(folder) else None


def _opened(subject: Subject, folder: Path, cohort: Notes | None) -> Index | None:
    if not Store(folder).finished:
        return None
    if (held := st.session_state.get("index")) is None or held.store.folder != folder:
        held = st.session_state.index = Index(Store(folder), cohort)
    require_same_sae(subject, held)
    st.caption(f"{len(held.texts):,} texts are indexed, of {len(held.notes):,} rows.")
    return held
