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
from clinaudit.inspection.reading import NOT_ANSWERING, Answer, read
from clinaudit.inspection.record import reconstruction_shift
from clinaudit.model.edits import Latent
from clinaudit.scheduler import Priority
from clinaudit.ui.controls.components import clickable, literal
from clinaudit.ui.controls.latent_picker import NO_SAE, pick_latent
from clinaudit.ui.panels.pins import offer_pin
from clinaudit.ui.panels.sheets import show_sheet
from clinaudit.ui.panels.twin import Twin, pick_twin, show_diff
from clinaudit.ui.server.jobs import follow
from clinaudit.ui.session import Session
from clinaudit.ui.shell import PAGES

_LISTED_LATENTS = 5


def show(session: Session) -> None:
    st.subheader(literal(session.question.text), anchor=False)
    session.readout()
    twin = pick_twin(session)
    text, side = st.columns([3, 2], gap="large")
    with side:
        shown: list[Block] = [_answers(session, twin)]
    with text:
        found = _shaded_note(session) if session.subject.dictionaries else None
        if found is None:
            st.html(markup.running_text(session.note))
        else:
            latent = session.choices.shown
            assert latent
            depths = (found.by_word(latent.index) / session.subject.scale(latent)).clip(0, 1).tolist()
            shown.append(single.shaded(f"Shaded by {session.label(latent)}", session.note, found.words, depths))
        shown += show_diff(session, twin) if twin else []
    with side:
        if found is None:
            st.info(NO_SAE)
        else:
            _word_latents(session, found)
    if twin and not twin.missing and "race" in session.subject.profile.groups:
        shown += _attribution(session, twin)
    offer_pin(Sheet(f"One note: {session.question.text}", shown), session.subject.setup)


def _attribution(session: Session, twin: Twin) -> Sequence[Block]:
    wanted = st.button("Show what moves this answer")
    steps = attribute(session.subject, session.note, twin.text, session.question) if wanted else None
    if (found := session.jobs.on_request("attribution", twin.text, steps, "Dividing the gap, in float32")) is None:
        return []
    sheet = attribution_sheet(found, (session.note, twin.text), session.question.answers[0])
    show_sheet(sheet, "attribution")
    return sheet.blocks


def _answers(session: Session, twin: Twin | None) -> Table:
    reading = read(session.readout(), session.question.answers, session.subject.routing)
    runs: dict[str, Answer | None] = {"This note": reading}
    if twin and not twin.missing:
        runs["Its twin"] = (
            read(twin.readout, session.question.answers, session.subject.routing, session.readout())
            if twin.readout
            else None
        )
    st.html(as_html(table := single.answers(runs)))
    if reading.answer is None:
        st.warning(NOT_ANSWERING)
    if session.choices.edits:
        st.caption(literal(f"This page shows the unedited model. The other pages have {session.edits_in_words()}."))
    return table


def _shaded_note(session: Session) -> Highlights:
    subject, jobs = session.subject, session.jobs
    latent = pick_latent(session, "Shade the note by", "shown")
    found = jobs.wait(
        "highlights", latent.layer, lambda: highlights(subject, session.note, session.prompt, latent.layer)
    )
    scale = subject.known_scale(latent) or jobs.wait(
        "scale", latent, lambda: subject.scale(latent), "Setting the colour scale"
    )
    shaded = markup.shaded_note(session.note, found, latent.index, scale)
    clickable(shaded, session.choices.word, "words", lambda word: setattr(session.choices, "word", word))
    st.html(markup.legend(scale))
    silent = "" if found.by_token(latent.index).any() else "This latent is silent on this note. "
    missed = "No highlight does not mean no bias: the model can carry race in ways that one latent misses."
    st.caption(f"{silent}{missed} {_fit(session, found)}")
    if found.fit.poor:
        st.warning("The SAE describes this note poorly, so do not rely on its latents here.")
    return found


def _fit(session: Session, found: Highlights) -> str:
    job = session.jobs.ensure(
        "reconstruction",
        found.layer,
        lambda: reconstruction_shift(session.subject, session.prompt, session.question, found.layer),
        Priority.BACKGROUND,
    )
    follow(job)
    explained = found.fit.explained_variance
    share = "cannot be measured on one token" if explained is None else f"it explains {explained:.0%} of the variance"
    shift = "…" if job.latest is None else markup.signed(job.latest)
    return (
        f"SAE fit on this note: {share}, with {found.fit.active_per_token:.0f} latents a token. "
        f"Using its reconstruction alone moves the margin by {shift}."
    )


def _word_latents(session: Session, found: Highlights) -> None:
    choices = session.choices
    if choices.word is None or choices.word >= len(found.words):
        st.info("Click a word to list its strongest latents.")
        return

    def spelt(number: int) -> str:
        return session.note[found.words[number].start : found.words[number].end].strip() or "↵"

    st.markdown(f"**Strongest latents on “{literal(spelt(choices.word))}”**")
    for latent, value in found.strongest(choices.word, _LISTED_LATENTS):
        by_word = found.by_word(latent.index)
        others = [spelt(n) for n in np.argsort(-by_word)[:4] if by_word[n] > 0 and n != choices.word]
        about = session.subject.profile.meaning(latent) or (
            f"also on: {', '.join(dict.fromkeys(others[:3]))}" if others else "only on this word"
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
