"""A short message that outlasts redraws. A slow browser never shows a toast that a redraw follows."""

import time

import streamlit as st
from markupsafe import Markup

from clinaudit.ui.server.redraws import redraw_on_change

_SECONDS = 8


def announce(message: str) -> None:
    """It is shown from the next run on, so call it in a callback or before a rerun."""
    st.session_state.notice = (message, time.monotonic() + _SECONDS)


def show_notice() -> None:
    message, until = st.session_state.get("notice", ("", 0))
    if time.monotonic() < until:
        st.session_state.status_area.html(Markup('<p class="notice-bar" role="status">{}</p>').format(message))
        redraw_on_change(True, lambda: time.monotonic() < until)
