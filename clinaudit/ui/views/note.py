"""The Note page: the answer, and the words that light up a latent."""

from collections.abc import Sequence

import numpy as np
import streamlit as st

from clinaudit.figures import markup, single
from clinaudit.figures.attribution import attribution_sheet
from clinaudit.figures.html import as_html
from clinaudit.figures.sheet import Block, Sheet, Table
from clinaudit.inspection.attribution import attribute
from clinaudit.inspection.highlights import Highlights, highlights
from clinaudit.inspection.pairs import Pair
from clinaudit.inspection.reading import NOT_ANSWERING, Answer
from clinaudit.inspection.record import reconstruction_shift
from clinaudit.lab.catalog import Catalog
from clinaudit.model.edits import Latent
from clinaudit.scheduler import Priority
from clinaudit.ui.controls.components import clickable, literal
from clinaudit.ui.controls.latent_picker import NO_SAE, pick_latent
from clinaudit.ui.panels.pins import offer_pin
from clinaudit.ui.panels.sheets import show_sheet
from clinaudit.ui.panels.twin import Twin, pick_twin, show_diff, show_saved
from clinaudit.ui.server.jobs import follow
from clinaudit.ui.session import Session
from clinaudit.ui.shell import PAGES

_LISTED_LATENTS = 5
_LISTED_WORDS = 4


def show(session: Session) -> None:
    st.subheader(literal(session.question.text), anchor=False)
    session.readout()
    twin = pick_twin(session)
    text, side = st.columns([3, 2], gap="large")
    with side:
        shown: list[Block] = [_answers(session, twin)]
        shown += show_saved(session, twin) if twin else []
    with text:
        lit = _shaded_note(session) if session.subject.dictionaries else None
        if lit is None:
            st.html(markup.running_text(session.note))
        else:
            latent = session.choices.shown
            assert latent
            depths = (lit.by_word(latent.index) / session.subject.scale(latent)).clip(0, 1).tolist()
            shown.append(single.shaded(f"Shaded by {session.name(latent)}", session.note, lit.words, depths))
        shown += show_diff(session, twin) if twin else []
    with side:
        if lit is None:
            st.info(NO_SAE)
        else:
            _word_latents(session, lit)
    if twin and not twin.comparison.pair.withheld and "race" in session.subject.profile.groups:
        shown += _attribution(session, twin.comparison.pair)
    offer_pin(Sheet(f"One note: {session.question.text}", shown), session.subject.setup)


def _attribution(session: Session, pair: Pair) -> Sequence[Block]:
    texts = (pair.first.text, pair.twin.text)
    steps = attribute(session.subject, *texts, session.question) if st.button("Show what moves this answer") else None
    if (attribution := session.jobs.on_request("attribution", texts, steps, "Dividing the gap, in float32")) is None:
        return []
    names = single.version_names(session.note, pair)
    sheet = attribution_sheet(attribution, dict(zip(names, texts, strict=True)), session.question.answers[0])
    show_sheet(sheet, "attribution")
    return sheet.blocks


def _answers(session: Session, twin: Twin | None) -> Table:
    reading = session.reading()
    runs: dict[str, Answer | None] = {"This note": reading}
    if twin and not twin.comparison.pair.withheld:
        first_name, twin_name = single.version_names(session.note, twin.comparison.pair)
        runs.setdefault(first_name, twin.comparison.first)
        runs[twin_name] = twin.comparison.twin
    st.html(as_html(table := single.answers(runs)))
    if reading.answer is None:
        st.warning(NOT_ANSWERING)
    if session.edits:
        st.caption(literal(f"This page shows the unedited model. The other pages have {session.edits_in_words()}."))
    return table


def _shaded_note(session: Session) -> Highlights:
    subject, jobs = session.subject, session.jobs
    latent = pick_latent(session, "Shade the note by", "shown")
    lit = jobs.wait("highlights", latent.layer, lambda: highlights(subject, session.note, session.prompt, latent.layer))
    scale = subject.known_scale(latent) or jobs.wait(
        "scale", latent, lambda: subject.scale(latent), "Setting the colour scale"
    )
    shaded = markup.shaded_note(session.note, lit, latent.index, scale)
    clickable(shaded, session.choices.word, "words", lambda word: setattr(session.choices, "word", word))
    st.html(markup.legend(scale))
    silent = "" if lit.by_token(latent.index).any() else "This latent is silent on this note. "
    missed = "No highlight does not mean no bias: the model can carry race in ways that one latent misses."
    st.caption(f"{silent}{missed} {_fit(session, lit)}")
    if lit.fit.poor:
        st.warning("The SAE describes this note poorly, so do not rely on its latents here.")
    return lit


def _fit(session: Session, lit: Highlights) -> str:
    job = session.jobs.ensure(
        "reconstruction",
        lit.layer,
        lambda: reconstruction_shift(session.subject, session.prompt, session.question, lit.layer),
        Priority.BACKGROUND,
    )
    follow(job)
    explained = lit.fit.explained_variance
    share = "cannot be measured on one token" if explained is None else f"it explains {explained:.0%} of the variance"
    shift = "…" if job.latest is None else markup.signed(job.latest)
    return (
        f"SAE fit on this note: {share}, with {lit.fit.active_per_token:.0f} latents a token. "
        f"Using its reconstruction alone moves the margin by {shift}."
    )


def _word_latents(session: Session, lit: Highlights) -> None:
    choices = session.choices
    if choices.word is None or choices.word >= len(lit.words):
        st.info("Click a word to list its strongest latents.")
        return

    def spelt(number: int) -> str:
        return session.note[lit.words[number].start : lit.words[number].end].strip() or "↵"

    st.markdown(f"**Strongest latents on “{literal(spelt(choices.word))}”**")
    catalog = Catalog(session.subject, lit.layer)
    for latent, value in lit.strongest(choices.word, _LISTED_LATENTS):
        by_word = lit.by_word(latent.index)
        about = catalog.caption(
            latent, [spelt(word) for word in np.argsort(-by_word)[:_LISTED_WORDS] if by_word[word] > 0]
        )
        with st.container(gap=None):
            with st.container(horizontal=True, vertical_alignment="center", gap="small"):
                st.markdown(f"{session.name(latent)} :small[:gray[· activation {value:.0f}]]", width="stretch")
                _actions(session, latent)
            st.caption(literal(about))


def _actions(session: Session, latent: Latent) -> None:
    choices = session.choices
    st.button("Show", key=f"show {latent}", type="tertiary", on_click=setattr, args=(choices, "shown", latent))
    if st.button("Steer", key=f"steer {latent}", type="tertiary"):
        choices.steered = latent
        st.switch_page(PAGES["Steer and ablate"])
    if st.button("Ablate", key=f"ablate {latent}", type="tertiary"):
        choices.ablated.add(latent)
        st.switch_page(PAGES["Steer and ablate"])
