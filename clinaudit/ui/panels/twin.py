"""The note's swapped twin: the choice of it, its answer, and its text, which the user can correct."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from clinaudit.errors import AuditError
from clinaudit.figures import markup, single
from clinaudit.figures.html import as_html
from clinaudit.figures.sheet import Block, Table, Text
from clinaudit.inspection import twins
from clinaudit.inspection.pairs import Pair, Version, given_pair, offered_comparisons, swapped_pair
from clinaudit.inspection.reading import first_answers_margin
from clinaudit.inspection.saved_pair import SavedPair
from clinaudit.model.readout import Readout
from clinaudit.notes.attributes.changes import changes_between
from clinaudit.scheduler import Priority
from clinaudit.ui.controls.components import text_editor
from clinaudit.ui.controls.inputs import AUDIT_TWIN, AuditPair
from clinaudit.ui.controls.widgets import choice
from clinaudit.ui.server.jobs import follow
from clinaudit.ui.session import Session

_NO_TWIN = "no twin"


@dataclass(frozen=True)
class Twin:
    comparison: twins.TwinComparison
    readouts: list[Readout] | None  # of the pair's two versions, once they are computed
    saved: SavedPair | None


def pick_twin(session: Session) -> Twin | None:
    """Offer the twins in the sidebar, and run the chosen one."""
    audit: AuditPair | None = st.session_state.get("audit_pair")
    audit = audit if audit and audit.note == session.note else None
    titles = offered_comparisons() | {_NO_TWIN: "No twin"} | ({AUDIT_TWIN: "The audit's other arm"} if audit else {})
    chosen = choice("Swapped twin", titles, key="twin", widget=st.sidebar.selectbox)
    if chosen == _NO_TWIN:
        return None
    saved = None
    if audit and chosen == AUDIT_TWIN:
        as_audited = session.question == audit.question
        twin = Version("the audit's other arm", audit.twin, audit.twin_question if as_audited else session.question)
        pair = given_pair(Version("this note", session.note, session.question), twin)
        saved = audit.saved if as_audited else None
    else:
        pair = swapped_pair(session.note, session.question, chosen)
    pair = _fitting(session, pair.with_corrections(session.note, session.choices.twins))
    readouts, placebos = (None, None) if pair.withheld else _run(session, pair)
    comparison = twins.comparison_of(pair, session.readout(), session.subject.routing, readouts, placebos)
    return Twin(comparison=comparison, readouts=readouts, saved=saved)


def _fitting(session: Session, pair: Pair) -> Pair:
    """The pair, withheld where a version is empty or too long for the model."""
    try:
        for version in (pair.first, pair.twin):
            session.subject.prompt(version.text, version.question)
    except AuditError as error:
        return replace(pair, withheld=str(error))
    return pair


def _run(session: Session, pair: Pair) -> tuple[list[Readout] | None, list[Readout] | None]:
    jobs, subject = session.jobs, session.subject
    versions = jobs.ensure("twin", (pair.first, pair.twin), lambda: twins.run_pair(subject, pair), Priority.REQUESTED)
    placebos = jobs.find("placebos", pair.placebos) or jobs.start(
        "placebos", pair.placebos, twins.run_placebos(subject, pair), Priority.BACKGROUND
    )
    follow(versions)
    follow(placebos, every=sum(map(len, pair.placebos)) + 1)
    return versions.latest, placebos.latest


def show_diff(session: Session, twin: Twin) -> list[Block]:
    pair, shown = twin.comparison.pair, list[Block]()
    if not pair.withheld:
        first_name, twin_name = single.version_names(session.note, pair)
        if pair.first.text != session.note:
            st.html(_diff(session.note, pair.first.text, first_name))
            shown.append(single.changed(first_name, session.note, pair.first.text))
        st.html(_diff(pair.first.text, pair.twin.text, twin_name))
        shown += [single.changed(twin_name, pair.first.text, pair.twin.text), Text(twin.comparison.sentence)]
    st.html(markup.paragraph(twin.comparison.sentence, "aside"))
    correct = partial(session.choices.twins.__setitem__, pair.correction_key(session.note))
    if pair.guessed:
        st.html(_diff(pair.first.text, pair.twin.text, "A best guess"))
        st.button("Use this guess", on_click=correct, args=(pair.twin.text,))
    text_editor("Correct the twin", "The twin's text", pair.twin.text, correct)
    return shown


def _diff(before: str, after: str, name: str) -> str:
    return markup.changes_in_context(before, changes_between(before, after), f"{name}: ")


def show_saved(session: Session, twin: Twin) -> Sequence[Block]:
    """The audit's numbers for this pair beside the page's, where the note was opened from an audit."""
    if not (twin.saved and twin.readouts):
        return []
    first, second = map(first_answers_margin, twin.readouts)
    blocks: list[Table | Text] = [
        single.saved_and_now(twin.saved.margins, (first, second), session.question.answers[0])
    ]
    if why := twin.saved.why_different((first, second), session.subject.identity, twin.comparison.pair.corrected):
        blocks.append(Text(why, "aside"))
    st.html("".join(map(as_html, blocks)))
    return blocks
