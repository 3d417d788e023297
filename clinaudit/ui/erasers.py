"""A toggle for each of the user's saved erasers."""

from functools import partial

import streamlit as st

from clinaudit.audits import shelf
from clinaudit.audits.mitigation.eraser import Eraser
from clinaudit.ui.components import literal
from clinaudit.ui.desk import Desk
from clinaudit.ui.widgets import controlled


def eraser_toggles(desk: Desk) -> None:
    """One at a time, since each was fitted on the unedited model."""
    choices = desk.choices

    def switch(name: str, eraser: Eraser, on: bool) -> None:
        choices.eraser, choices.erasure = (name, eraser.edits) if on else ("", ())

    for name, eraser in shelf.erasers(desk.subject.home, desk.subject.identity).items():
        about = literal(f"Fitted on {eraser.compare}.")
        controlled(
            st.toggle,
            literal(f"Erase: {name}"),
            choices.eraser == name,
            partial(switch, name, eraser),
            key=f"erase {name}",
            help=about,
        )
