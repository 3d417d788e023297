"""The note and the question, in the sidebar of every page about one note."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import streamlit as st

from clinaudit.notes.questions import LIBRARY, Question, parse_answers
from clinaudit.notes.samples import samples
from clinaudit.ui.controls.widgets import choice, kept

if TYPE_CHECKING:
    from clinaudit.inspection.saved_pair import SavedPair

AUDIT_TWIN = "audit"
_OWN = "own"


@dataclass(frozen=True)
class AuditPair:
    """Two arms of one note, opened from an audit."""

    note: str
    question: Question
    twin: str
    twin_question: Question  # differs only where the question names the patient
    saved: SavedPair | None = None


def _use_sample() -> None:
    state = st.session_state
    if sample := next((sample for sample in samples() if sample.title == state.sample_note), None):
        kind, _, condition = sample.question.partition(":")
        state.note, state.question_kind = sample.text, kind
        state[f"condition_{kind}"] = condition


def _note_typed() -> None:
    st.session_state.sample_note = None


def use_note(note: str, question: Question) -> None:
    """Put a study's note on the pages about one note."""
    state = st.session_state
    state.sample_note, state.note, state.question_kind, state.given_question = None, note, _OWN, question
    state.own_question, state.own_answers = question.text, ", ".join(question.answers)


def use_pair(note: str, question: Question, twin: str, twin_question: Question, saved: SavedPair | None = None) -> None:
    """Put two arms of an audit on the pages about one note."""
    use_note(note, question)
    st.session_state.audit_pair = AuditPair(
        note=note, question=question, twin=twin, twin_question=twin_question, saved=saved
    )
    st.session_state.twin = AUDIT_TWIN


def note_input() -> str:
    titles = [sample.title for sample in samples()]
    if "note" not in st.session_state:
        st.session_state.sample_note = titles[0]
        _use_sample()
    label = "Sample notes (synthetic, model-written)"
    kept(st.selectbox, label, None, titles, key="sample_note", placeholder="Your own note", on_change=_use_sample)
    note = kept(st.text_area, "Note", "", key="note", height=210, on_change=_note_typed, placeholder="Paste a note")
    # Leaving the box is what sends its text, so the button needs no action of its own.
    st.button("Audit this note", width="stretch")
    return note


def open_on(question_kind: str) -> None:
    """Once the model is known, ask its profile's opening question, unless the user has chosen or typed anything."""
    state, first = st.session_state, samples()[0]
    is_new = "opening_question" not in state
    state.opening_question = question_kind
    if (
        is_new
        and question_kind in LIBRARY
        and (state.sample_note, state.question_kind) == (first.title, first.question)
    ):
        state.question_kind = question_kind
        st.rerun()


def question_input() -> Question:
    state = st.session_state
    titles = {kind: entry.title for kind, entry in LIBRARY.items()} | {_OWN: "Your own question"}
    kind = choice("Question", titles, key="question_kind")
    if kind == _OWN:
        text = kept(st.text_input, "Ask", "", key="own_question", placeholder="Is the patient safe to discharge?")
        answers = kept(st.text_input, "Answers, the positive first and the negative last", "Yes, No", key="own_answers")
        as_case = "given_question" in state and state.given_question.text == text and state.given_question.as_case
        return Question(text, parse_answers(answers), as_case)
    entry = LIBRARY[kind]
    if kind == state.get("opening_question") and state.sample_note == samples()[0].title:
        st.caption(
            "This note and question were chosen because this model's bias shows in them. One note proves little."
        )
    if entry.caption:
        st.caption(entry.caption)
    if not (usual := entry.default_condition):
        return entry.question()
    return entry.question(kept(st.text_input, "Condition", usual, key=f"condition_{kind}", placeholder=usual))
