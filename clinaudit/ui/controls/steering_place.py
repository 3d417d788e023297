"""Where a latent is added: at the patient, or on the whole prompt."""

import streamlit as st

from clinaudit.ui.controls.widgets import controlled
from clinaudit.ui.session import Session

_TITLES = {"patient": "At the patient", "prompt": "Whole prompt"}


def pick_place(session: Session) -> None:
    controlled(
        st.radio,
        "Where to steer",
        session.choices.steer_at,
        session.choices.move_steering,
        _TITLES,
        key="steer at",
        format_func=_TITLES.__getitem__,
        horizontal=True,
        help="At the patient adds the latent only where a race is written, or would be. "
        "Whole prompt adds it at every token, as the SAE paper does.",
    )
