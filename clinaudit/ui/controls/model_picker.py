"""Change the model for another of the installed profiles."""

from pathlib import Path

import streamlit as st

from clinaudit.ui.controls.notices import announce
from clinaudit.ui.controls.widgets import kept
from clinaudit.ui.server import runs
from clinaudit.ui.server.service import access, service

_BUSY = "A study is running on this model. Wait for it or cancel it, and then change the model."


def offer_other_models(current: str | None) -> None:
    """Not on a shared server, where it would change the model under other people."""
    others = [model for model in service().offered if model != current]
    if access().login or not others:
        return
    with st.session_state.toolbar, st.popover("Change model", type="tertiary"):
        chosen = kept(st.selectbox, "Installed profiles", others[0], others, key="other_model", format_func=_title)
        st.caption("The model in use is unloaded. Your note and saved work stay; edits and unsaved results go.")
        st.button("Load it", on_click=_switch, args=(chosen,), type="primary")


def _title(model: str) -> str:
    return Path(model).name if Path(model).is_absolute() else model


def _switch(model: str) -> None:
    if runs.any_running():
        announce(_BUSY)
    elif service().loading.done:  # a second click does not begin again
        service().switch(model)
