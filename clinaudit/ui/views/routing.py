"""The Routing page: whether the correction helps on a labelled task."""

from dataclasses import replace

import streamlit as st

from clinaudit.errors import AuditError
from clinaudit.figures.studies.routing_charts import heat_map
from clinaudit.runs.sampling import find_note
from clinaudit.studies import routing
from clinaudit.studies.routing.methods import METHODS
from clinaudit.studies.routing.results import RoutingResult, SavedRouting
from clinaudit.studies.routing.study import note_as_run
from clinaudit.subject.loaded import Subject
from clinaudit.ui.controls import inputs
from clinaudit.ui.controls.components import chart, picked_row
from clinaudit.ui.controls.sources import Source
from clinaudit.ui.controls.widgets import choice, kept
from clinaudit.ui.panels.study import StudyPanel
from clinaudit.ui.shell import PAGES, caught

_LISTED = 5000
# The methods that the Trajectory page can show at work. The others' notes open on the Note page.
_ON_TRAJECTORY = ("tgs", "tgs-default", "fitted")


def show(subject: Subject) -> None:
    hidden = ("question", "label", "answers") if st.session_state.get("RoutingPlan.preset") else ()
    _RoutingPanel(subject, routing.STUDY).show(hidden, question=["has:diabetes"], label=["diabetes"])


class _RoutingPanel(StudyPanel):
    def after_sheet(self, saved: SavedRouting) -> None:
        _explore(self.subject, saved, self.source)


def _explore(subject: Subject, saved: SavedRouting, source: Source | None) -> None:
    result = saved.summary()
    if result.tuning and kept(st.toggle, "Try other settings on the stored trajectories", False, key="tuning"):
        rules = {rule.layer_rule: rule for rule in saved.grid.rules}
        with st.container(horizontal=True):
            rule = rules[kept(st.selectbox, "Layer rule", result.tuning.best.layer_rule, rules, key="layer_rule")]
            layers = [other.late_layer for other in saved.grid.rules if other.layer_rule == rule.layer_rule]
            best = result.tuning.best.late_layer
            late = kept(
                st.selectbox, "Late layer", best if best in layers else layers[0], layers, key="late", width=140
            )
        chart(heat_map(*saved.grid.at(replace(rule, late_layer=late))), "other settings")
    if result.methods:
        with caught():
            _changed_notes(subject, saved, result, source)


def _changed_notes(subject: Subject, saved: SavedRouting, result: RoutingResult, source: Source | None) -> None:
    titles = {method.name: METHODS[method.name].title for method in result.methods}
    name = choice("Notes whose answer was changed by", titles, key="method")
    changes = (saved.router_changes() if name == "fitted" else saved.changes(name))[:_LISTED]
    if name == "fitted":
        st.caption(
            "This is the saved router, fitted on all these notes. The counts above are held out, so they differ."
        )
    if changes.empty:
        st.caption("This method changed no answer.")
        return
    page = "Trajectory" if name in _ON_TRAJECTORY else "Note"
    opens = "on the Trajectory page" if name in _ON_TRAJECTORY else "on the Note page, without this method"
    st.caption(f"Click a note to open it {opens}. Rounding there can differ by a few hundredths.")
    tasks = saved.plan.tasks
    listed = changes.assign(task=[tasks[number].name for number in changes.task]).drop(columns="fold")
    if (place := picked_row(listed, f"changes {saved.store.folder.name} {name}")) is None:
        return
    if source is None:
        raise AuditError("This study holds no note text. Pick its cohort in the sidebar to open its notes.")
    item = changes.iloc[place]
    note = find_note(source.cohort, saved.manifest["cohort_hash"], int(item.row))
    question = tasks[item.task].question_for(note)
    assert question
    inputs.use_note(note_as_run(subject, saved.plan, note), question)
    if name in _ON_TRAJECTORY:
        tuned = result.tuning.by_fold[item.fold] if name == "tgs" and result.tuning else None
        st.session_state.routing_wanted = tuned or result.default
        st.session_state.router = saved.store.folder if name == "fitted" else None
    st.switch_page(PAGES[page])
