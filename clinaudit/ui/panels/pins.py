"""The button that pins the current view."""

import streamlit as st

from clinaudit.figures.findings import MOST_COMMENT, pin
from clinaudit.figures.sheet import Sheet
from clinaudit.ui.controls.notices import announce


def offer_pin(sheet: Sheet, setup: object) -> None:
    state = st.session_state
    with (
        state.toolbar,
        st.popover("Pin this view", type="tertiary"),
        st.form("pin", border=False, clear_on_submit=True),
    ):
        st.text_area(
            "Comment", key="pin_comment", max_chars=MOST_COMMENT, help="It is saved as you type it.", width=360
        )
        st.checkbox("Save the note text in it too", key="pin_text", disabled=not sheet.quotes_notes)
        st.form_submit_button("Pin", on_click=_pin, args=(sheet, str(setup)), type="primary")


def _pin(sheet: Sheet, setup: str) -> None:
    state = st.session_state
    try:
        pin(state.home, sheet, setup, state.pin_comment, state.pin_text)
    except OSError as error:
        announce(f"It could not be saved: {error.strerror}.")
    else:
        announce("Pinned. It is on the Findings page.")
