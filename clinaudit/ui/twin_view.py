"""The note's swapped twin: its diff, which the user can correct, and its answer."""

from dataclasses import dataclass

import streamlit as st

from clinaudit.audits import twins
from clinaudit.audits.reading import read
from clinaudit.errors import AuditError
from clinaudit.figures import markup, single
from clinaudit.figures.sheet import Block, Text
from clinaudit.model.outcome import Outcome
from clinaudit.model.worker import Job, Priority
from clinaudit.notes.swaps import Attribute, Swap, swap_note
from clinaudit.notes.swaps.changes import changes_between
from clinaudit.ui.components import text_editor
from clinaudit.ui.desk import Desk
from clinaudit.ui.inputs import AUDIT_TWIN, AuditPair
from clinaudit.ui.jobs import follow
from clinaudit.ui.widgets import choice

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
    outcome: Outcome | None  # None until it is computed


def pick_twin(desk: Desk) -> Twin | None:
    pair: AuditPair | None = st.session_state.get("audit_pair")
    pair = pair if pair and pair.note == desk.note else None
    offered = _SETTINGS | ({AUDIT_TWIN: "The audit's other arm"} if pair else {})
    chosen = choice("Swapped twin", offered, key="twin", widget=st.sidebar.selectbox)
    if chosen == _NO_TWIN:
        return None
    setting, question = twins.default_setting(desk.note) if chosen == _AUTOMATIC else chosen, desk.question
    if pair and chosen == AUDIT_TWIN:
        swapped = Swap(pair.twin, "swapped", "")
        question = pair.twin_question if question == pair.question else question
    else:
        swapped = swap_note(desk.note, setting)
    text = desk.choices.twins.get((desk.note, setting), swapped.text)
    try:
        if text == desk.note:
            raise AuditError(swapped.reason or "It is the same as the note.")
        prompt = desk.subject.prompt(text, question)
    except AuditError as error:
        return Twin(setting, text, str(error), None)
    engine = desk.subject.engine
    if (outcome := engine.known(prompt)) is None:
        job = desk.jobs.ensure("twin", prompt, lambda: engine.outcome(prompt), Priority.REQUESTED)
        follow(job)
        outcome = job.latest
    return Twin(setting, text, "", outcome)


def show_diff(desk: Desk, twin: Twin) -> list[Block]:
    shown: list[Block] = []
    if twin.missing:
        st.html(markup.paragraph(f"No swapped twin. {twin.missing}", "aside"))
    else:
        diff = markup.changes_in_context(desk.note, changes_between(desk.note, twin.text), "Its twin: ")
        control = _against_placebos(desk, twin)
        st.html(diff + markup.paragraph(control, "aside"))
        shown = [single.changed("Its twin", desk.note, twin.text), Text(control)]

    def corrected(text: str) -> None:
        desk.choices.twins = {(desk.note, twin.setting): text}

    text_editor("Correct the twin", "The twin's text", twin.text, corrected)
    return shown


def _against_placebos(desk: Desk, twin: Twin) -> str:
    subject, clean = desk.subject, desk.outcome()
    texts = twins.placebo_notes(desk.note, Attribute("race" if twin.setting.startswith("race") else "gender"))
    if not texts:
        return "The note has no place for a neutral word, so this swap has no control."
    job: Job[list[Outcome]] = desk.jobs.find("placebos", tuple(texts)) or desk.jobs.start(
        "placebos", tuple(texts), twins.run_placebos(subject, texts, desk.question), Priority.BACKGROUND
    )
    if isinstance(job.error, AuditError):
        return "A neutral word would take the note past the model's limit, so this swap has no control."
    follow(job, every=len(texts) + 1)
    if twin.outcome is None or not job.done or not job.latest:
        return "Neutral edits, the control for this swap, are being computed."
    own, swapped, *placebos = (
        read(o, desk.question.answers, subject.routing, clean) for o in (clean, twin.outcome, *job.latest)
    )
    if None in (own.answer, swapped.answer):
        return "Where the model is not answering, the two cannot be compared."
    return twins.against_placebos(swapped.margin - own.margin, [reading.margin for reading in placebos])
