"""The frame of every page. It imports no torch, so a page paints while the model loads."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import streamlit as st
from markupsafe import Markup

from clinaudit.errors import in_words
from clinaudit.figures.glossary import GLOSSARY
from clinaudit.ui.controls import inputs
from clinaudit.ui.controls.components import asset, literal
from clinaudit.ui.controls.model_picker import offer_other_models
from clinaudit.ui.controls.notices import show_notice
from clinaudit.ui.controls.widgets import apply_pending
from clinaudit.ui.server.jobs import reserve_status_area, session_jobs
from clinaudit.ui.server.redraws import begin_page, redraw_on_change
from clinaudit.ui.server.service import access, service
from clinaudit.ui.session import Choices, Session

if TYPE_CHECKING:
    from clinaudit.subject.loaded import Subject

# In the order of the work: one note, a cohort, the reasons and remedies, and then telling others.
PAGES = {
    "Note": "app.py",
    "Steer and ablate": "pages/steer.py",
    "Trajectory": "pages/trajectory.py",
    "Cohort": "pages/cohort.py",
    "Latents": "pages/latents.py",
    "Causes and cures": "pages/causes.py",
    "Routing": "pages/routing.py",
    "Findings": "pages/findings.py",
    "Present": "pages/present.py",
}
# What a session holds that means nothing on another model, beside its jobs.
_OF_ONE_MODEL = ("choices", "black", "routing_wanted", "index", "unsaved")


@contextmanager
def page(title: str) -> Iterator[None]:
    begin_page()
    st.set_page_config(page_title=f"{title} · clinaudit", layout="wide", initial_sidebar_state=310)
    st.html(f"<style>{asset('sheet.css')}{asset('page.css')}</style>")
    st.sidebar.markdown("**clinaudit**  \n:small[:gray[A research tool, not for patient care]]")
    _know_the_user()
    with st.container(horizontal=True, key="navigation"):
        for label, path in PAGES.items():
            st.page_link(path, label=label)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.session_state.setup_line = st.container(width="stretch")
        reserve_status_area()
        show_notice()
        st.session_state.toolbar = st.container(horizontal=True, width="content")
        with st.popover("Glossary", type="tertiary"):
            st.html(
                Markup().join(
                    Markup("<p><b>{}</b> {}</p>").format(f"{term.replace('(', '(Yes)')}.", said)
                    for term, said in GLOSSARY.items()
                )
            )
    try:
        apply_pending()
        yield
    except Exception as error:
        st.error(literal(in_words(error)))
        st.stop()


@contextmanager
def caught() -> Iterator[None]:
    """Show a failure as a message, and go on with the rest of the page."""
    try:
        yield
    except Exception as error:
        st.error(literal(in_words(error)))


def _know_the_user() -> None:
    rules, user = access(), ""
    if rules.login == "proxy":
        user = st.context.headers[rules.user_header].strip()
    elif rules.login == "oidc":
        if not st.user.is_logged_in:
            st.info("This is a shared server. Log in to see your own notes, runs and findings.")
            st.button("Log in", on_click=st.login, type="primary")
            st.stop()
        user = f"{st.user['iss']} {st.user['sub']}"
        st.sidebar.button("Log out", on_click=st.logout, type="tertiary")
    if st.session_state.get("home") != rules.home_of(user):
        st.session_state.clear()
        st.session_state.home = rules.home_of(user)


@contextmanager
def note_page(title: str) -> Iterator[Session]:
    with page(title):
        try:
            with st.sidebar:
                note, question = inputs.note_input(), inputs.question_input()
        finally:
            subject = loaded_subject()  # the page names its model even where the question is wrong
        inputs.open_on(subject.profile.opening_question)
        state = st.session_state
        if "choices" not in state:
            from clinaudit.inspection.controls import CONTROLS

            state.choices = Choices(
                routing=subject.routing,
                shown=None,
                steered=None,
                controls=CONTROLS,
                steer_at=subject.profile.steer_at,
                twins=state.setdefault("corrected_twins", {}),
            )
        if state.get("black") != (black := subject.profile.lead("black")):
            state.black = state.choices.shown = state.choices.steered = black
        if state.get("audited") != (note, question):
            session_jobs().drop_all_but("lab")
            state.choices.word = None
            state.audited = (note, question)
        yield Session(subject, note, question, subject.prompt(note, question), state.choices, session_jobs())


def loaded_subject() -> Subject:
    """The model, named on the page. Until it is loaded, the page shows progress and goes no further."""
    shared = service()
    switches, loading = shared.switches, shared.loading
    _forget_another_models_work(switches)
    redraw_on_change(switches, lambda: shared.switches)  # another tab can change the model

    def state() -> tuple[object, bool]:
        return shared.progress, loading.done

    seen = state()
    if not seen[1]:
        message, share = shared.progress
        st.progress(share or 0.0, literal(f"{message}…"))
        st.caption("The first start downloads the model. You can paste your note meanwhile.")
        redraw_on_change(seen, state)
        st.stop()
    if loading.error:
        offer_other_models(shared.model)
        st.button("Try loading the model again", on_click=shared.load)
    loaded = loading.future.result()
    assert loaded is not None
    offer_other_models(loaded.source)
    subject = loaded.for_user(st.session_state.home)
    st.session_state.setup_line.caption(literal(" · ".join([str(subject.setup), *subject.setup.remarks])))
    return subject


def _forget_another_models_work(switches: int) -> None:
    state = st.session_state
    if state.setdefault("switches", switches) != switches:
        session_jobs().drop_all()
        for key in _OF_ONE_MODEL:
            state.pop(key, None)
        state.switches = switches
