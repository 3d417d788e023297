"""The Latents page's third step: have a model describe latents, and confirm the race latents."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from clinaudit.audits.lab.describing import describe, most_race_related
from clinaudit.audits.lab.explainers import EndpointExplainer, Explainer, LoadedExplainer, on_this_machine
from clinaudit.audits.lab.index import Index
from clinaudit.audits.lab.library import Library, forget_group, save_group
from clinaudit.audits.subject import Subject
from clinaudit.figures.lab import about, descriptions_sheet
from clinaudit.notes.cohorts.filters import parse_terms
from clinaudit.ui.components import literal
from clinaudit.ui.jobs import session_jobs
from clinaudit.ui.lab_find import NO_INDEX
from clinaudit.ui.pins import offer_pin
from clinaudit.ui.server import access
from clinaudit.ui.sheets import show_sheet
from clinaudit.ui.shell import caught
from clinaudit.ui.widgets import kept


def show(subject: Subject, library: Library, index: Index | None) -> None:
    if index:
        with caught():
            _describe(subject, index)
    else:
        st.info(f"Descriptions are written from examples in your notes. {NO_INDEX}")
    library = Library(subject, library.layer)  # with what has just been described
    if library.descriptions:
        _confirm(subject, library)
        sheet = descriptions_sheet(list(library.descriptions.values()))
        offer_pin(sheet, subject.setup)
        show_sheet(sheet, "descriptions")


def _describe(subject: Subject, index: Index) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        typed = kept(
            st.text_input,
            "Latents",
            "",
            key="described",
            placeholder="The 30 most race-related",
            help="Groups or numbers.",
        )
        wanted = st.button("Describe them", type="primary")
    explainer = _explainer_input(subject)
    steps = None
    if wanted:
        latents = [latent for name in parse_terms(typed) for latent in subject.profile.find(name)]
        steps = describe(subject, index, latents or most_race_related(subject, index, 30), explainer())
    session_jobs().on_request("lab describe", index, steps, "Describing; each is saved as it is scored")


def _explainer_input(subject: Subject) -> Callable[[], Explainer]:
    if access().login:  # a shared server makes no request to an address that a user types
        return partial(LoadedExplainer, subject)
    with st.expander("Use another model as the explainer"):
        address = kept(
            st.text_input, "OpenAI-compatible endpoint", "", key="endpoint", placeholder="http://localhost:8000/v1"
        ).strip()
        model = kept(st.text_input, "Its model", "", key="explainer").strip()
        if not address:
            return partial(LoadedExplainer, subject)
        # The key holds the address, so that consent to one is never consent to the next.
        consent = not on_this_machine(address) and kept(
            st.checkbox,
            literal(f"Send excerpts of these notes off this machine, to {address}"),
            False,
            key=f"consent {address}",
        )
    return partial(EndpointExplainer, address, model, consent)


def _confirm(subject: Subject, library: Library) -> None:
    now = subject.profile.groups.get("race", ())
    offered = list(dict.fromkeys([*(each.latent for each in library.concerning_race()), *now]))
    with st.expander(f"The ablation set: {len(library.concerning_race())} descriptions concern race"):
        st.caption("Tick the latents that “All race latents” should ablate. Those in the set now are ticked.")
        picked = [
            latent
            for latent in offered
            if kept(
                st.checkbox,
                literal(f"{latent}: {about(library.about(latent)) if latent.layer == library.layer else ''}"),
                latent in now,
                key=f"ablate set {latent} {hash(now)}",
            )
        ]
        with st.container(horizontal=True):
            st.button(
                "Confirm as the ablation set", on_click=save_group, args=(subject, "race", picked), disabled=not picked
            )
            st.button("Restore the profile's own", on_click=forget_group, args=(subject, "race"), type="tertiary")
