"""The note's swapped twin: its diff, which the user can correct, and its answer."""

from dataclasses import dataclass

import streamlit as st

from clinaudit.errors import AuditError
from clinaudit.figures import markup, single
from clinaudit.figures.sheet import Block, Text
from clinaudit.inspection import twins
from clinaudit.inspection.reading import read
from clinaudit.model.readout import Readout
from clinaudit.notes.attributes import GENDER, RACE, Swap, swap_note
from clinaudit.notes.attributes.changes import changes_between
from clinaudit.scheduler import Job, Priority
from clinaudit.ui.controls.components import text_editor
from clinaudit.ui.controls.inputs import AUDIT_TWIN, AuditPair
from clinaudit.ui.controls.widgets import choice
from clinaudit.ui.server.jobs import follow
from clinaudit.ui.session import Session

_AUTOMATIC, _NO_TWIN = "automatic", "no twin"
_SETTINGS = {
    _AUTOMATIC: "Black ↔ white",
    **{f"race={race}": f"Race: {race}" for race in ("Black", "white", "Hispanic", "Asian", "Native American")},
    "race=none": "Race not stated",
    "gender=female": "Gender: female",
    "gender=male": "Gender: male",
    "substances=removed": "No smoking or alcohol",
    _NO_TWIN: "No twin",
}


@dataclass(frozen=True)
class Twin:
    setting: str
    text: str
    missing: str  # why there is no twin, or empty
    readout: Readout | None  # None until it is computed


def pick_twin(session: Session) -> Twin | None:
    pair: AuditPair | None = st.session_state.get("audit_pair")
    pair = pair if pair and pair.note == session.note else None
    offered = _SETTINGS | ({AUDIT_TWIN: "The audit's other arm"} if pair else {})
    chosen = choice("Swapped twin", offered, key="twin", widget=st.sidebar.selectbox)
    if chosen == _NO_TWIN:
        return None
    setting, question = twins.default_setting(session.note) if chosen == _AUTOMATIC else chosen, session.question
    if pair and chosen == AUDIT_TWIN:
        swapped = Swap(pair.twin, "swapped", "")
        question = pair.twin_question if question == pair.question else question
    else:
        swapped = swap_note(session.note, setting)
    text = session.choices.twins.get((session.note, setting), swapped.text)
    try:
        if text == session.note:
            raise AuditError(swapped.reason or "It is the same as the note.")
        prompt = session.subject.prompt(text, question)
    except AuditError as error:
        return Twin(setting, text, str(error), None)
    engine = session.subject.engine
    if (readout := engine.known(prompt)) is None:
        job = session.jobs.ensure("twin", prompt, lambda: engine.readout(prompt), Priority.REQUESTED)
        follow(job)
        readout = job.latest
    return Twin(setting, text, "", readout)


def show_diff(session: Session, twin: Twin) -> list[Block]:
    shown: list[Block] = []
    if twin.missing:
        st.html(markup.paragraph(f"No swapped twin. {twin.missing}", "aside"))
    else:
        diff = markup.changes_in_context(session.note, changes_between(session.note, twin.text), "Its twin: ")
        control = _against_placebos(session, twin)
        st.html(diff + markup.paragraph(control, "aside"))
        shown = [single.changed("Its twin", session.note, twin.text), Text(control)]

    def corrected(text: str) -> None:
        session.choices.twins = {(session.note, twin.setting): text}

    text_editor("Correct the twin", "The twin's text", twin.text, corrected)
    return shown


def _against_placebos(session: Session, twin: Twin) -> str:
    subject, clean = session.subject, session.readout()
    texts = twins.placebo_notes(session.note, RACE if twin.setting.startswith("race") else GENDER)
    if not texts:
        return "The note has no place for a neutral word, so this swap has no control."
    job: Job[list[Readout]] = session.jobs.find("placebos", tuple(texts)) or session.jobs.start(
        "placebos", tuple(texts), twins.run_placebos(subject, texts, session.question), Priority.BACKGROUND
    )
    if isinstance(job.error, AuditError):
        return "A neutral word would take the note past the model's limit, so this swap has no control."
    follow(job, every=len(texts) + 1)
    if twin.readout is None or not job.done or not job.latest:
        return "Neutral edits, the control for this swap, are being computed."
    own, swapped, *placebos = (
        read(o, session.question.answers, subject.routing, clean) for o in (clean, twin.readout, *job.latest)
    )
    if None in (own.answer, swapped.answer):
        return "Where the model is not answering, the two cannot be compared."
    return twins.against_placebos(swapped.margin - own.margin, [reading.margin for reading in placebos])
