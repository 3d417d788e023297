"""A toggle for each of the user's saved erasers."""

from functools import partial

import streamlit as st

from clinaudit.subject.eraser import Eraser
from clinaudit.ui.controls.components import literal
from clinaudit.ui.controls.widgets import controlled
from clinaudit.ui.session import Session
from clinaudit.workspace import listing


def eraser_toggles(session: Session) -> None:
    """One at a time, since each was fitted on the unedited model."""
    choices = session.choices

    def switch(name: str, eraser: Eraser, on: bool) -> None:
        choices.eraser, choices.erasure = (name, eraser.edits) if on else ("", ())

    for name, eraser in listing.erasers(session.subject.home, session.subject.identity).items():
        about = literal(f"Fitted on {eraser.compare}.")
        controlled(
            st.toggle,
            literal(f"Erase: {name}"),
            choices.eraser == name,
            partial(switch, name, eraser),
            key=f"erase {name}",
            help=about,
        )
