"""The Latents page's second step: search for a latent, and read it."""

import streamlit as st

from clinaudit.figures import markup
from clinaudit.figures.lab import about, associations_sheet, card_sheet
from clinaudit.figures.sheet import MISSING, Sheet, Text
from clinaudit.files import write_whole
from clinaudit.inspection.highlights import highlights
from clinaudit.lab.associations import associations
from clinaudit.lab.cards import card, strongest_on
from clinaudit.lab.catalog import MOST_DESCRIPTION, Catalog, save_description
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
    by = (
        kept(st.selectbox, "Activation by", None, index.labels, key="lab_by", placeholder="race", width=240)
        if index
        else None
    )
    key = (latent, index, by, tuple(catalog.descriptions.values()))
    read = jobs.wait("lab card", key, lambda: card(subject, catalog, latent, index, by or ""), "Reading the latent")
    with top:
        _try_a_phrase(subject, latent)
    sheet = card_sheet(read)
    with st.container(key="sheet"):
        show_sheet(sheet, "card", export=False)
    if index is None:
        st.info(f"Examples, the histogram and activation by group come from your notes. {NO_INDEX}")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        save_button(subject, latent, "race")
        _description_editor(subject, catalog, latent)
        if read.neuronpedia:
            st.link_button("Neuronpedia", read.neuronpedia, type="tertiary")
    with caught():
        if found := _associations(subject, catalog, latent, index):
            sheet = Sheet(sheet.title, [*sheet.blocks, Text("Associations", "heading"), *found.blocks])
    offer_pin(sheet, subject.setup)


def _pick(subject: Subject, catalog: Catalog) -> Latent | None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        typed = kept(st.text_input, "Search by number, description or word", "", key="lab_search", width=280).strip()
        as_phrase = kept(st.checkbox, "As a phrase", False, key="lab_phrase", help="List the latents that fire on it.")
        if not typed:
            named = dict.fromkeys(each.latent for each in subject.profile.latents if each.layer == catalog.layer)
            results = list(map(catalog.about, named or [Latent(catalog.layer, 0)]))
        elif as_phrase:
            firing = session_jobs().wait(
                "lab search", (typed, catalog.layer), lambda: strongest_on(subject, catalog.layer, typed)
            )
            results = [catalog.about(latent) for latent, _ in firing]
        else:
            results = catalog.search(typed)
        titles = {
            e.latent: f"{e.latent.index}: {', '.join(e.words) if about(e) == MISSING else about(e)}".rstrip(": ")
            for e in results
        }
        return choice("Latent", titles, key=f"lab_latent {hash(typed)} {as_phrase}") if titles else None


def _try_a_phrase(subject: Subject, latent: Latent) -> None:
    if not (
        phrase := kept(
            st.text_input, "Try any phrase", "", key="lab_try", placeholder="A 40-year-old man who was in prison"
        )
    ).strip():
        return
    prompt = subject.prompt(phrase, READING_QUESTION)
    found, scale = session_jobs().wait(
        "lab try", (phrase, latent), lambda: (highlights(subject, phrase, prompt, latent.layer), subject.scale(latent))
    )
    largest = markup.paragraph(
        f"Largest activation: {found.by_token(latent.index).max():.1f}, on a scale to {scale:.1f}.", "aside"
    )
    st.html(markup.shaded_note(phrase, found, latent.index, scale) + largest)


def _description_editor(subject: Subject, catalog: Catalog, latent: Latent) -> None:
    def edited(text: str) -> None:
        with caught():
            save_description(subject, Description(latent, " ".join(text.split()), None))

    known = catalog.descriptions.get(latent)
    text_editor(
        "Edit the description",
        f"Up to {MOST_DESCRIPTION} characters",
        known.text if known else "",
        edited,
        MOST_DESCRIPTION,
    )


def _associations(subject: Subject, catalog: Catalog, latent: Latent, index: Index | None) -> Sheet | None:
    own = subject.home / "lexicon.toml"
    text = (own if own.exists() else BUNDLED).read_text("utf-8")
    st.markdown("#### Associations")
    with st.container(horizontal=True, vertical_alignment="center"):
        wanted = st.button("Measure its associations")
        # Saved as typed, so that a slip in it loses nothing. An empty one gives the bundled lexicon back.
        text_editor(
            "Edit the lexicon",
            "The lexicon",
            text,
            lambda new: write_whole(own, new.encode()) if new.strip() else own.unlink(True),
        )
    lexicon = parse_lexicon(text)
    steps = associations(subject, catalog, latent, index, lexicon) if wanted else None
    if (
        found := session_jobs().on_request(
            "lab associations", (latent, index, text), steps, "Running the matched phrases"
        )
    ) is None:
        return None
    sheet = associations_sheet(found)
    show_sheet(sheet, "associations")
    return sheet
