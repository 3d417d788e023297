"""The Latents page's first step: find the latents that detect a column's value."""

import streamlit as st

from clinaudit.figures.lab import found_sheet
from clinaudit.lab.catalog import Catalog, forget_group, save_latent
from clinaudit.lab.columns import RARE, usual_column
from clinaudit.lab.finding import Found, find
from clinaudit.lab.index import Index
from clinaudit.lab.plan import FindPlan
from clinaudit.model.edits import Latent
from clinaudit.notes.attributes.vocabulary import grouped
from clinaudit.subject.loaded import Subject
from clinaudit.ui.controls.forms import settings_input
from clinaudit.ui.controls.notices import announce
from clinaudit.ui.controls.widgets import choice, kept
from clinaudit.ui.panels.pins import offer_pin
from clinaudit.ui.panels.sheets import show_sheet
from clinaudit.ui.server.jobs import session_jobs
from clinaudit.ui.shell import caught

NO_INDEX = "Index some notes first, with the button in the sidebar."

_MOST_VALUES = 50


def show(subject: Subject, _: Catalog, index: Index | None) -> None:
    if index is None:
        st.info(f"{NO_INDEX} With no labels, index counterfactual pairs, such as race=Black,white.")
        return
    usual = usual_column(index.labels)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = kept(st.selectbox, "Column", usual, dict.fromkeys([usual, *index.grouping_columns]), key="find_label")
        values = _values(index, label)
        positive = kept(st.selectbox, "Value to detect", next(iter(values), None), values, key="find_value")
        wanted = st.button("Find latents", type="primary")
    plan = settings_input(FindPlan, ("label", "positive")).replace(label=label, positive=positive or "")
    steps = find(subject, index, plan) if wanted else None
    if result := session_jobs().on_request("lab find", (index, plan), steps, "Probing and steering", own_thread=True):
        sheet = found_sheet(result)
        offer_pin(sheet, subject.setup)
        _actions(subject, result)
        with st.container(key="sheet"):
            show_sheet(sheet, "found")


def _values(index: Index, label: str) -> list[str]:
    """The column's commonest groups, with the one that is most often looked for first."""
    groups = index.column(label).shared(index.texts.patient)
    commonest = groups[~groups.isin(["", RARE])].value_counts().index[:_MOST_VALUES]
    return sorted(commonest, key=lambda value: grouped("race", value) not in ("Black", "yes"))


def _actions(subject: Subject, result: Found) -> None:
    titles = {row.latent: str(row.index) for row in (*result.latents, *result.probe_latents)}
    group = grouped("race", result.positive).lower() if result.positive != "yes" else result.column
    with st.container(horizontal=True, vertical_alignment="bottom"):
        # The key holds the latents, so that a new search starts at its own best one.
        latent = choice("Latent", titles, key=f"found_latent {hash(tuple(titles))}", width=140)
        to_read = {"lab_tab": "Read", "lab_search": str(latent), "lab_phrase": False, f"group of {latent}": group}
        st.button("Read it", on_click=st.session_state.update, args=(to_read,))
        save_button(subject, latent, group)


def save_button(subject: Subject, latent: Latent, usual_group: str) -> None:
    group = kept(st.text_input, "Group", usual_group, key=f"group for {usual_group}", width=160)
    if st.button("Save into my profile"):
        with caught():
            save_latent(subject, group, latent)
            announce(f"Latent {latent.index} now leads the group “{group}”, on every page.")
            st.rerun()
    name = group.strip().casefold()
    if subject.profile.groups.get(name) != subject.given_profile.groups.get(name):
        st.button(
            "Restore the profile's own", "restore group", on_click=forget_group, args=(subject, name), type="tertiary"
        )
