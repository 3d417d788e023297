"""The frame of every page. It imports no torch, so a page paints while the model loads."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import streamlit as st

from clinaudit.errors import AuditError
from clinaudit.ui import inputs
from clinaudit.ui.components import asset, literal
from clinaudit.ui.desk import Choices, Desk
from clinaudit.ui.jobs import redraw_on_change, reserve_backstage, session_jobs
from clinaudit.ui.server import service

if TYPE_CHECKING:
    from clinaudit.audits.subject import Subject

PAGES = {
    "Note": "app.py",
    "Steer and ablate": "pages/steer.py",
    "Trajectory": "pages/trajectory.py",
    "Cohort": "pages/cohort.py",
}


@contextmanager
def page(title: str) -> Iterator[None]:
    st.set_page_config(page_title=f"{title} · clinaudit", layout="wide", initial_sidebar_state=330)
    st.html(f"<style>{asset('page.css')}</style>")
    st.sidebar.markdown("**clinaudit**  \n:small[:gray[A research tool, not for patient care]]")
    with st.container(horizontal=True):
        for label, path in PAGES.items():
            st.page_link(path, label=label)
        reserve_backstage()
    try:
        yield
    except AuditError as error:
        st.error(literal(str(error)))
        st.stop()
    except Exception as error:
        # An exception's message can quote a note, so only its type and frames are logged.
        frames = "".join(traceback.format_tb(error.__traceback__))
        logging.getLogger("clinaudit").error("%s\n%s", type(error).__name__, frames)
        st.error(f"Something went wrong ({type(error).__name__}). Your note is kept; the terminal says where.")
        st.stop()


@contextmanager
def note_page(title: str) -> Iterator[Desk]:
    with page(title):
        try:
            with st.sidebar:
                note, question = inputs.note_input(), inputs.question_input()
        finally:
            subject = loaded_subject()  # the page names its model even where the question is wrong
        state = st.session_state
        if "choices" not in state:
            from clinaudit.audits.steering import CONTROLS

            black = subject.profile.lead("black")
            state.choices = Choices(subject.routing, black, black, CONTROLS)
        if state.get("audited") != (note, question):
            session_jobs().drop()
            state.choices.word = None
            state.audited = (note, question)
        yield Desk(subject, note, question, subject.prompt(note, question), state.choices, session_jobs())


def loaded_subject() -> "Subject":
    """The model, named on the page. Until it is loaded, the page shows progress and goes no further."""
    shared = service()

    def state() -> tuple[object, bool]:
        return shared.progress, shared.loading.done

    seen = state()
    if not seen[1]:
        message, share = shared.progress
        st.progress(share or 0.0, literal(f"{message}…"))
        st.caption("The first start downloads the model. You can paste your note meanwhile.")
        redraw_on_change(seen, state)
        st.stop()
    if shared.loading.error:
        st.button("Try loading the model again", on_click=shared.load)
    subject = shared.loading.future.result()
    assert subject is not None
    st.caption(literal(" ".join([str(subject.setup), *(f"· {remark}" for remark in subject.setup.remarks)])))
    return subject
