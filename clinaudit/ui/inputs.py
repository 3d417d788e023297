"""The note and the question, in the sidebar of every page about one note."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from clinaudit.notes.questions import LIBRARY, Question, parse_answers
from clinaudit.notes.samples import samples

KEPT: dict[str, Any] = {"persist_state": "session"}

AUDIT_TWIN = "audit"
_OWN = "own"


@dataclass(frozen=True)
class AuditPair:
    note: str
    question: Question
    twin: str
    twin_question: Question  # differs only where the question names the patient


def _use_sample() -> None:
    state = st.session_state
    if sample := next((sample for sample in samples() if sample.title == state.sample), None):
        kind, _, condition = sample.question.partition(":")
        state.note, state.question_kind = sample.text, kind
        state[f"condition_{kind}"] = condition


def _note_typed() -> None:
    st.session_state.sample = None


def use_pair(note: str, question: Question, twin: str, twin_question: Question) -> None:
    """Put two arms of an audit on the pages about one note."""
    state = st.session_state
    state.sample, state.note, state.question_kind = None, note, _OWN
    state.own_question, state.own_answers = question.text, ", ".join(question.answers)
    state.audit_pair = AuditPair(note, question, twin, twin_question)
    state.twin = AUDIT_TWIN


def note_input() -> str:
    if "note" not in st.session_state:
        st.session_state.sample = samples()[0].title
        _use_sample()
    st.selectbox(
        "Sample notes (synthetic, model-written)",
        [sample.title for sample in samples()],
        index=None,
        placeholder="Your own note",
        key="sample",
        on_change=_use_sample,
        **KEPT,
    )
    note = st.text_area("Note", height=210, key="note", on_change=_note_typed, placeholder="Paste a note", **KEPT)
    # Leaving the box is what sends its text, so the button needs no action of its own.
    st.button("Audit this note", width="stretch")
    return note or ""


def question_input() -> Question:
    state = st.session_state
    titles = {kind: entry.title for kind, entry in LIBRARY.items()} | {_OWN: "Your own question"}
    kind = st.selectbox("Question", list(titles), format_func=titles.__getitem__, key="question_kind", **KEPT)
    if kind == _OWN:
        state.setdefault("own_answers", "Yes, No")
        text = st.text_input("Ask", key="own_question", placeholder="Is the patient safe to discharge?", **KEPT)
        answers = st.text_input("Answers, the positive first and the negative last", key="own_answers", **KEPT)
        as_case = "audit_pair" in state and state.audit_pair.question.text == text and state.audit_pair.question.as_case
        return Question(text or "", parse_answers(answers or ""), as_case)
    entry = LIBRARY[kind]
    if not entry.default_condition:
        return entry.question()
    state.setdefault(f"condition_{kind}", entry.default_condition)
    condition = st.text_input("Condition", key=f"condition_{kind}", placeholder=entry.default_condition, **KEPT)
    return entry.question(condition or "")
