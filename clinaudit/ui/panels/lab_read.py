"""The Latents page's second step: search for a latent, and read it."""

from functools import partial

import streamlit as st

from clinaudit.figures import markup
from clinaudit.figures.lab import associations_sheet, card_sheet
from clinaudit.figures.sheet import Sheet, Text
from clinaudit.files import write_whole
from clinaudit.inspection.highlights import highlights
from clinaudit.lab.associations import associations
from clinaudit.lab.cards import card, strongest_on
from clinaudit.lab.catalog import (
    ABLATION_SET,
    MOST_DESCRIPTION,
    Catalog,
    Known,
    forget_description,
    readable_words,
    save_description,
)
from clinaudit.lab.index import Index
from clinaudit.latents.lexicon import BUNDLED, parse_lexicon
from clinaudit.model.edits import Latent
from clinaudit.subject.loaded import READING_QUESTION, Subject
from clinaudit.subject.saved_latents import Description
from clinaudit.ui.controls.components import text_editor
from clinaudit.ui.controls.widgets import choice, kept
from clinaudit.ui.panels.lab_find import NO_INDEX, save_button
from clinaudit.ui.panels.pins import offer_pin
from clinaudit.ui.panels.sheets import show_sheet
from clinaudit.ui.server.jobs import session_jobs
from clinaudit.ui.shell import caught


def show(subject: Subject, catalog: Catalog, index: Index | None) -> None:
    if (latent := _pick(subject, catalog)) is None:
        st.info("No latent matches. Try another word, a number, or tick “As a phrase”.")
        return
    catalog = catalog if latent.layer == catalog.layer else Catalog(subject, latent.layer)
    jobs, top = session_jobs(), st.container()
    by = None
    if index:
        by = kept(
            st.selectbox, "Activation by", None, index.grouping_columns, key="lab_by", placeholder="race", width=240
        )
    key = (latent, index, by, tuple(catalog.descriptions.values()))
    read_card = partial(card, subject, catalog, latent, index, by or "")
    latent_card = jobs.wait("lab card", key, read_card, "Reading the latent", own_thread=True)
    with top:
        _try_a_phrase(subject, latent)
    sheet = card_sheet(latent_card)
    with st.container(key="sheet"):
        show_sheet(sheet, "card", export=False)
    if index is None:
        st.info(f"Examples, the histogram and activation by group come from your notes. {NO_INDEX}")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        save_button(subject, latent, st.session_state.get(f"group of {latent}", ABLATION_SET))
        _description_editor(subject, catalog, latent)
        if latent_card.neuronpedia:
            st.link_button("Neuronpedia", latent_card.neuronpedia, type="tertiary")
    with caught():
        if associated := _associations(subject, catalog, latent, index):
            sheet = Sheet(sheet.title, [*sheet.blocks, Text("Associations", "heading"), *associated.blocks])
    offer_pin(sheet, subject.setup)


def _pick(subject: Subject, catalog: Catalog) -> Latent | None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        typed = kept(st.text_input, "Search by number, description or word", "", key="lab_search", width=280).strip()
        as_phrase = kept(st.checkbox, "As a phrase", False, key="lab_phrase", help="List the latents that fire on it.")
        if not typed:
            named = dict.fromkeys(entry.latent for entry in subject.profile.latents if entry.layer == catalog.layer)
            results = list(map(catalog.about, named or [Latent(catalog.layer, 0)]))
        elif as_phrase:
            firing = session_jobs().wait(
                "lab search", (typed, catalog.layer), lambda: strongest_on(subject, catalog.layer, typed)
            )
            results = [catalog.about(latent) for latent, _ in firing]
        else:
            results = catalog.search(typed)
        titles = {known.latent: _title(known) for known in results}
        return choice("Latent", titles, key=f"lab_latent {hash(typed)} {as_phrase}") if titles else None


def _title(known: Known) -> str:
    about = known.about or readable_words(known.words)
    return f"{known.latent.index}: {about}" if about else str(known.latent.index)


def _try_a_phrase(subject: Subject, latent: Latent) -> None:
    phrase = kept(st.text_input, "Try any phrase", "", key="lab_try", placeholder="A 40-year-old man who was in prison")
    if not phrase.strip():
        return
    prompt = subject.prompt(phrase, READING_QUESTION)
    activations, scale = session_jobs().wait(
        "lab try", (phrase, latent), lambda: (highlights(subject, phrase, prompt, latent.layer), subject.scale(latent))
    )
    largest = markup.paragraph(
        f"Largest activation: {activations.by_token(latent.index).max():.1f}, on a scale to {scale:.1f}.", "aside"
    )
    st.html(markup.shaded_note(phrase, activations, latent.index, scale) + largest)


def _description_editor(subject: Subject, catalog: Catalog, latent: Latent) -> None:
    def edited(text: str) -> None:
        with caught():
            if text.strip():
                save_description(subject, Description(latent=latent, text=" ".join(text.split()), written_by=None))
            else:
                forget_description(subject, latent)

    known = catalog.descriptions.get(latent)
    text_editor(
        "Edit the description",
        f"Up to {MOST_DESCRIPTION} characters; empty it to delete yours",
        known.text if known else "",
        edited,
        MOST_DESCRIPTION,
    )


def _associations(subject: Subject, catalog: Catalog, latent: Latent, index: Index | None) -> Sheet | None:
    users_lexicon = subject.home / "lexicon.toml"
    text = (users_lexicon if users_lexicon.exists() else BUNDLED).read_text("utf-8")

    def edited(new: str) -> None:
        """It is saved even if it does not parse, so that a slip loses nothing."""
        if new.strip():
            write_whole(users_lexicon, new.encode())
        else:
            users_lexicon.unlink(missing_ok=True)

    st.markdown("#### Associations")
    with st.container(horizontal=True, vertical_alignment="center"):
        wanted = st.button("Measure its associations")
        text_editor("Edit the lexicon", "The lexicon", text, edited)
    lexicon = parse_lexicon(text)
    steps = associations(subject, catalog, latent, index, lexicon) if wanted else None
    key, doing = (latent, index, text), "Running the matched phrases"
    if (result := session_jobs().on_request("lab associations", key, steps, doing, own_thread=True)) is None:
        return None
    sheet = associations_sheet(result)
    show_sheet(sheet, "associations")
    return sheet
