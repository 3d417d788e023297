"""The Latents page's first step: find the latents that detect a column's value."""

import streamlit as st

from clinaudit.figures.lab import found_sheet
from clinaudit.lab.catalog import Catalog, save_latent
from clinaudit.lab.finding import Found, find
from clinaudit.lab.index import Index
from clinaudit.lab.labels import groups_in
from clinaudit.lab.plan import STATED_RACE, VERSION, FindPlan
from clinaudit.model.edits import Latent
from clinaudit.notes.attributes.vocabulary import grouped
from clinaudit.subject.loaded import Subject
from clinaudit.ui.controls.forms import settings_input
from clinaudit.ui.controls.notices import announce
from clinaudit.ui.controls.widgets import kept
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
    columns = list(index.labels)
    usual = next(name for name in (VERSION, "race", STATED_RACE) if name in columns)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        label = kept(st.selectbox, "Column", usual, columns, key="find_label")
        groups = groups_in(index.labels, label)
        values = sorted(
            groups[groups != ""].value_counts().index[:_MOST_VALUES],
            key=lambda value: grouped("race", value) != "Black",
        )
        positive = kept(st.selectbox, "Value to detect", next(iter(values), None), values, key="find_value")
        wanted = st.button("Find latents", type="primary")
    plan = settings_input(FindPlan, ("label", "positive")).model_copy(
        update={"label": label, "positive": positive or ""}
    )
    found = session_jobs().on_request(
        "lab find", (index, plan), find(subject, index, plan) if wanted else None, "Probing and steering"
    )
    if found:
        sheet = found_sheet(found)
        offer_pin(sheet, subject.setup)
        _actions(subject, found)
        with st.container(key="sheet"):
            show_sheet(sheet, "found")


def _actions(subject: Subject, found: Found) -> None:
    latents = list(dict.fromkeys(each.latent for each in (*found.latents, *found.probe_latents)))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        latent = kept(
            st.selectbox,
            "Latent",
            latents[0],
            latents,
            key="found_latent",
            format_func=lambda each: str(each.index),
            width=140,
        )
        st.button("Read it", on_click=st.session_state.update, args=({"lab_tab": "Read", "lab_search": str(latent)},))
        save_button(subject, latent, grouped("race", found.positive).lower())


def save_button(subject: Subject, latent: Latent, usual: str) -> None:
    group = kept(st.text_input, "Group", usual, key=f"group for {usual}", width=160)
    if st.button("Save into my profile"):
        with caught():
            save_latent(subject, group, latent)
            announce(f"Latent {latent.index} now leads the group “{group}”, on every page.")
            st.rerun()
