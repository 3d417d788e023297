"""The Causes and cures page: the SAE paper's causal studies, and mitigations side by side."""

import streamlit as st

from clinaudit.studies import mitigation
from clinaudit.studies.mitigation.results import SavedMitigation
from clinaudit.studies.registry import STUDIES
from clinaudit.subject.eraser import ERASER_FILE, read_eraser
from clinaudit.subject.identity import same_model
from clinaudit.subject.loaded import Subject
from clinaudit.ui.controls.components import literal
from clinaudit.ui.controls.widgets import choice, kept
from clinaudit.ui.panels.study import StudyPanel
from clinaudit.ui.shell import caught


def show(subject: Subject) -> None:
    titles = {name: study.title for name, study in STUDIES.items() if study.page == "causes"}
    study = STUDIES[
        choice("Study", titles, key="cause", widget=st.radio, horizontal=True, label_visibility="collapsed")
    ]
    (_MitigationPanel if study is mitigation.STUDY else StudyPanel)(subject, study).show()


class _MitigationPanel(StudyPanel):
    def after_sheet(self, saved: SavedMitigation) -> None:
        if not (file := saved.store.folder / ERASER_FILE).exists():
            return
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = kept(st.text_input, "The eraser's name", saved.plan.attribute.name, key="eraser_name", width=240)
            wanted = st.button("Save the eraser")
        if wanted:
            with caught():
                (eraser := read_eraser(file)).save(st.session_state.home, name)
                if same_model(eraser.model, self.subject.identity):
                    st.success("Saved. It is now a toggle on the Steer and Trajectory pages, for this model.")
                else:
                    st.info(literal(f"Saved. It is a toggle only where {eraser.model['name']} is the loaded model."))
