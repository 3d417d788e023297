"""The Cohort page: count the notes, review the swaps, run, and read the result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import streamlit as st

from clinaudit.figures import markup
from clinaudit.notes.attributes.changes import Change, applied, changes_between
from clinaudit.notes.cohorts.presets import PRESET_COMPARISON, PRESETS
from clinaudit.notes.questions import parse_question
from clinaudit.runs.sampling import reasons
from clinaudit.scheduler import Priority
from clinaudit.studies import audit
from clinaudit.studies.audit import arms
from clinaudit.studies.audit.plan import AuditPlan, Correction
from clinaudit.studies.audit.results import SavedAudit
from clinaudit.studies.audit.sampling import AuditSample
from clinaudit.subject.loaded import Subject
from clinaudit.ui.controls.components import literal, text_editor
from clinaudit.ui.controls.sources import Source
from clinaudit.ui.controls.widgets import controlled
from clinaudit.ui.panels import audit_result
from clinaudit.ui.panels.study import StudyPanel
from clinaudit.ui.server.jobs import follow, session_jobs


@dataclass
class _Review:
    """Corrections hold for one cohort and one attribute."""

    about: object
    corrected: dict[tuple[int, str], tuple[Change, ...]] = field(default_factory=dict)
    left_out: set[int] = field(default_factory=set)


def show(subject: Subject) -> None:
    state, usual = st.session_state, next(iter(PRESETS))
    # Picking a task fills in its question, which stays when the user goes on to a task of their own.
    if state.get("filled_from") != (task := state.get("AuditPlan.preset", usual)):
        state.filled_from = task
        if task:
            state["AuditPlan.question"] = [parse_question(PRESETS[task].question).text]
    _AuditPanel(subject, audit.STUDY).show(preset=usual, compare=PRESET_COMPARISON)


class _AuditPanel(StudyPanel):
    def before_run(self, plan: AuditPlan) -> None:
        assert self.source
        _prepare(self.source, plan, self.start)

    def result(self, folder: Path) -> None:
        if (folder / "notes.parquet").exists():
            saved, summary, _ = self.opened(folder)
            assert isinstance(saved, SavedAudit)
            audit_result.show(saved, summary, self.source)


def _prepare(source: Source, plan: AuditPlan, start: Callable[[AuditPlan], None]) -> None:
    state, jobs = st.session_state, session_jobs()
    if "review" not in state or state.review.about != (source.key, plan.attribute):
        state.review = _Review((source.key, plan.attribute))
    review: _Review = state.review
    corrections = tuple(Correction(*which, changes) for which, changes in review.corrected.items())
    plan = plan.replace(corrections=corrections, left_out_rows=tuple(sorted(review.left_out)))
    if (job := jobs.find("roster", (source.key, plan))) is None:
        state.sample = AuditSample(source.cohort, plan)
        job = jobs.start("roster", (source.key, plan), state.sample.read(), Priority.REQUESTED)
    sample: AuditSample = state.sample
    done = job.done
    follow(job, every=10)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Run the audit", type="primary", disabled=done and sample.used.empty):
            start(plan)
        if not done:
            st.markdown(f"Reading the cohort: {job.latest or 0:,} rows so far.")
            return
        patients = sample.used.patient.nunique()
        st.markdown(
            f"**{len(sample.used):,} notes** of {len(sample.table):,} rows can be audited, from {patients:,} patients."
        )
        audit_result.skipped_rows(reasons(sample.table), "Skipped rows")
    if str(plan.filter):
        st.caption(literal(f"Filter: {plan.filter}."))
    if sample.examples:
        with st.expander("Review and correct the swaps"):
            _review(sample, review)


def _review(sample: AuditSample, review: _Review) -> None:
    titles = {row: f"Row {row}: {note.id}" for row, note in sample.examples.items()}
    titles |= {row: f"{titles[row]} (withheld: check its pronouns)" for row in sample.doubtful}
    row = st.selectbox(
        "The first notes that pass the filters, and doubtful ones", list(titles), format_func=titles.__getitem__
    )
    note = sample.examples[row]
    swapped = arms.swaps(sample.plan, row, note)

    def corrected(value: str, text: str) -> None:
        review.corrected[row, value] = changes_between(note.text, text)

    for column, (value, swap) in zip(st.columns(len(swapped)), swapped.items(), strict=True):
        with column:
            st.markdown(literal(f"{value}: {swap.status}. {swap.reason}"))
            st.html(markup.tracked_changes(note.text, swap.suggested or swap.changes))
            text = applied(note.text, swap.suggested) if swap.suggested else swap.text
            if swap.suggested:
                st.button("This is right: use it", key=f"accept {row} {value}", on_click=corrected, args=(value, text))
            text_editor("Correct", literal(value), text, partial(corrected, value))
    toggle = review.left_out.symmetric_difference_update
    controlled(st.checkbox, "Leave this note out", row in review.left_out, lambda _: toggle({row}), key="leave_out")
