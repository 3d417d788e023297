"""The Present page: one idea a step, with the next steps computed while the presenter talks."""

import streamlit as st

from clinaudit.figures.slides import TITLES, slide
from clinaudit.runs.store import Store
from clinaudit.scheduler import Priority
from clinaudit.ui.controls.steering_place import pick_place
from clinaudit.ui.panels.pins import offer_pin
from clinaudit.ui.panels.sheets import show_sheet
from clinaudit.ui.server.redraws import redraw_on_change
from clinaudit.ui.session import Session
from clinaudit.workspace import listing
from clinaudit.workspace.presentation import Presentation, prepare


def show(session: Session) -> None:
    state, subject = st.session_state, session.subject
    finished = tuple(folder for folder in listing.saved_studies(subject.home) if Store(folder).finished)
    corrections = {key: text for key, text in session.choices.twins.items() if key[0] == session.note}
    if subject.profile.lead("black"):
        with st.sidebar:
            pick_place(session)
    at = session.choices.steer_at
    key = (session.prompt, subject.profile, finished, frozenset(corrections.items()), at)
    blank = Presentation(note=session.note, question=session.question, corrections=corrections, steer_at=at)
    job = session.jobs.find("presentation", key) or session.jobs.start(
        "presentation", key, prepare(subject, blank), Priority.BACKGROUND
    )
    step = state.setdefault("step", 0)

    def progress() -> tuple[int, bool]:
        return (job.latest or blank).ready, job.done

    ready, done = progress()
    sheet = slide(job.latest or blank, step)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Back", on_click=_move, args=(-1,), disabled=not step, shortcut="Left")
        st.button("Next", on_click=_move, args=(1,), disabled=step == len(TITLES) - 1, shortcut="Right", type="primary")
        st.caption(f"Step {step + 1} of {len(TITLES)}" + ("" if done else f" · {ready} ready"))
    with st.container(key="stage"):
        st.header(TITLES[step], anchor=False)
        if sheet:
            show_sheet(sheet, f"step {step}", export=False)
        elif job.error:
            raise job.error
        else:
            st.info("The model is working on this step.")
    if sheet:
        offer_pin(sheet, subject.setup)
    if not done:
        redraw_on_change((ready, done), progress)


def _move(by: int) -> None:
    st.session_state.step = min(max(st.session_state.step + by, 0), len(TITLES) - 1)
