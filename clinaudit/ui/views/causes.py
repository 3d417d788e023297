"""The Causes and cures page: the SAE paper's causal studies, and mitigations side by side."""

import streamlit as st

from clinaudit.studies.mitigation.results import SavedMitigation
from clinaudit.subject.eraser import ERASER_FILE, read_eraser
from clinaudit.subject.loaded import Subject
from clinaudit.ui.controls.widgets import choice, kept
from clinaudit.ui.panels.study import show_study
from clinaudit.ui.shell import caught

_STUDIES = {
    "steering": ("Steering", "Does a race latent move answers more than any direction does?"),
    "vignettes": ("Vignettes", "Whom does the model imagine when it makes up a patient?"),
    "effects": ("What carries the gap", "Which latents move the answer, and which the gap?"),
    "mitigation": ("Mitigations", "What removes the gap on held-out notes, and what does it harm?"),
}


def show(subject: Subject) -> None:
    titles = {kind: title for kind, (title, _) in _STUDIES.items()}
    kind = choice("Study", titles, key="cause", widget=st.radio, horizontal=True, label_visibility="collapsed")
    show_study(subject, kind, _STUDIES[kind][1], _offer_eraser if kind == "mitigation" else None)


def _offer_eraser(saved: SavedMitigation, _: object) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = kept(st.text_input, "The eraser's name", saved.plan.attribute.name, key="eraser_name", width=240)
        wanted = st.button("Save the eraser")
    if wanted:
        with caught():
            read_eraser(saved.store.folder / ERASER_FILE).save(st.session_state.home, name)
            st.success("Saved. It is now a toggle on the Steer and Trajectory pages, for this model.")
