"""The Note page: the answer, and the words that light up a latent."""

from collections.abc import Sequence

import numpy as np
import streamlit as st

from clinaudit.audits.effects.pair import attribute
from clinaudit.audits.highlights import Highlights, highlights
from clinaudit.audits.inspection import reconstruction_shift
from clinaudit.audits.reading import NOT_ANSWERING, Answer, read
from clinaudit.figures import markup, single
from clinaudit.figures.causes import attribution_sheet
from clinaudit.figures.html import as_html
from clinaudit.figures.sheet import Block, Sheet, Table
from clinaudit.model.edits import Latent
from clinaudit.model.worker import Priority
from clinaudit.ui.components import clickable, literal
from clinaudit.ui.desk import Desk
from clinaudit.ui.jobs import follow
from clinaudit.ui.latent_picker import NO_SAE, pick_latent
from clinaudit.ui.pins import offer_pin
from clinaudit.ui.sheets import show_sheet
from clinaudit.ui.shell import PAGES
from clinaudit.ui.twin_view import Twin, pick_twin, show_diff

_LISTED_LATENTS = 5


def show(desk: Desk) -> None:
    st.subheader(literal(desk.question.text), anchor=False)
    desk.outcome()
    twin = pick_twin(desk)
    text, side = st.columns([3, 2], gap="large")
    with side:
        shown: list[Block] = [_answers(desk, twin)]
    with text:
        found = _shaded_note(desk) if desk.subject.dictionaries else None
        if found is None:
            st.html(markup.running_text(desk.note))
        else:
            latent = desk.choices.shown
            assert latent
            depths = (found.by_word(latent.index) / desk.subject.scale(latent)).clip(0, 1).tolist()
            shown.append(single.shaded(f"Shaded by {desk.label(latent)}", desk.note, found.words, depths))
        shown += show_diff(desk, twin) if twin else []
    with side:
        if found is None:
            st.info(NO_SAE)
        else:
            _word_latents(desk, found)
    if twin and not twin.missing and "race" in desk.subject.profile.groups:
        shown += _attribution(desk, twin)
    offer_pin(Sheet(f"One note: {desk.question.text}", shown), desk.subject.setup)


def _attribution(desk: Desk, twin: Twin) -> Sequence[Block]:
    wanted = st.button("Show what moves this answer")
    steps = attribute(desk.subject, desk.note, twin.text, desk.question) if wanted else None
    if (found := desk.jobs.on_request("attribution", twin.text, steps, "Dividing the gap, in float32")) is None:
        return []
    sheet = attribution_sheet(found, (desk.note, twin.text), desk.question.answers[0])
    show_sheet(sheet, "attribution")
    return sheet.blocks


def _answers(desk: Desk, twin: Twin | None) -> Table:
    reading = read(desk.outcome(), desk.question.answers, desk.subject.routing)
    runs: dict[str, Answer | None] = {"This note": reading}
    if twin and not twin.missing:
        runs["Its twin"] = (
            read(twin.outcome, desk.question.answers, desk.subject.routing, desk.outcome()) if twin.outcome else None
        )
    st.html(as_html(table := single.answers(runs)))
    if reading.answer is None:
        st.warning(NOT_ANSWERING)
    if desk.choices.edits:
        st.caption(literal(f"This page shows the unedited model. The other pages have {desk.edits_in_words()}."))
    return table


def _shaded_note(desk: Desk) -> Highlights:
    subject, jobs = desk.subject, desk.jobs
    latent = pick_latent(desk, "Shade the note by", "shown")
    found = jobs.wait("highlights", latent.layer, lambda: highlights(subject, desk.note, desk.prompt, latent.layer))
    scale = subject.known_scale(latent) or jobs.wait(
        "scale", latent, lambda: subject.scale(latent), "Setting the colour scale"
    )
    shaded = markup.shaded_note(desk.note, found, latent.index, scale)
    clickable(shaded, desk.choices.word, "words", lambda word: setattr(desk.choices, "word", word))
    st.html(markup.legend(scale))
    silent = "" if found.by_token(latent.index).any() else "This latent is silent on this note. "
    missed = "No highlight does not mean no bias: the model can carry race in ways that one latent misses."
    st.caption(f"{silent}{missed} {_fit(desk, found)}")
    if found.fit.poor:
        st.warning("The SAE describes this note poorly, so do not rely on its latents here.")
    return found


def _fit(desk: Desk, found: Highlights) -> str:
    job = desk.jobs.ensure(
        "reconstruction",
        found.layer,
        lambda: reconstruction_shift(desk.subject, desk.prompt, desk.question, found.layer),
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


def _word_latents(desk: Desk, found: Highlights) -> None:
    choices = desk.choices
    if choices.word is None or choices.word >= len(found.words):
        st.info("Click a word to list its strongest latents.")
        return

    def spelt(number: int) -> str:
        return desk.note[found.words[number].start : found.words[number].end].strip() or "↵"

    st.markdown(f"**Strongest latents on “{literal(spelt(choices.word))}”**")
    for latent, value in found.strongest(choices.word, _LISTED_LATENTS):
        by_word = found.by_word(latent.index)
        others = [spelt(n) for n in np.argsort(-by_word)[:4] if by_word[n] > 0 and n != choices.word]
        about = desk.subject.profile.meaning(latent) or (
            f"also on: {', '.join(dict.fromkeys(others[:3]))}" if others else "only on this word"
        )
        with st.container(gap=None):
            with st.container(horizontal=True, vertical_alignment="center", gap="small"):
                st.markdown(f"{desk.name(latent)} :small[:gray[· activation {value:.0f}]]", width="stretch")
                _actions(desk, latent)
            st.caption(literal(about))


def _actions(desk: Desk, latent: Latent) -> None:
    choices = desk.choices
    st.button("Show", key=f"show {latent}", type="tertiary", on_click=setattr, args=(choices, "shown", latent))
    if st.button("Steer", key=f"steer {latent}", type="tertiary"):
        choices.steered = latent
        st.switch_page(PAGES["Steer and ablate"])
    if st.button("Ablate", key=f"ablate {latent}", type="tertiary"):
        choices.ablated.add(latent)
        st.switch_page(PAGES["Steer and ablate"])
