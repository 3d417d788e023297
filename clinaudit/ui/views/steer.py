"""The Steer and ablate page: an edit beside its baseline and its controls."""

from collections.abc import Iterable
from functools import partial

import streamlit as st
from markupsafe import Markup

from clinaudit.figures import charts, sheet, single
from clinaudit.figures.html import as_html
from clinaudit.figures.sheet import Sheet, Table, Text
from clinaudit.inspection.controls import CONTROLS, MOST_CONTROLS
from clinaudit.inspection.dose_response import DoseResponse, begin_dose_response, fill_dose_response
from clinaudit.model.edits import Latent
from clinaudit.scheduler import Job, Priority
from clinaudit.ui.controls.components import Slider, chart, literal, live_sliders
from clinaudit.ui.controls.erasers import eraser_toggles
from clinaudit.ui.controls.latent_picker import NO_SAE, pick_latent
from clinaudit.ui.controls.steering_place import pick_place
from clinaudit.ui.controls.widgets import controlled
from clinaudit.ui.panels import explanation
from clinaudit.ui.panels.controlled_edit import run_edit
from clinaudit.ui.panels.pins import offer_pin
from clinaudit.ui.server.jobs import follow
from clinaudit.ui.session import Session

_GROUP_TITLES = {
    "black": "Black latent",
    "white": "White latent",
    "race": "All race latents",
    "race-five-layers": "Race latents in five layers",
}


def show(session: Session) -> None:
    st.subheader(literal(session.question.text), anchor=False)
    if not session.subject.dictionaries:
        _erasers_alone(session)
        return
    choices = session.choices
    left, right = st.columns(2, gap="large")
    with left:
        latent = pick_latent(session, "Steer", "steered")
        pick_place(session)
        doses, job = _dose_response(session, latent)

        def view(alpha: float) -> Markup:
            return Markup().join(map(as_html, single.dose(doses, alpha)))

        about = single.alpha_in_words(doses)
        slider = Slider("Steering strength", about, doses.stops, choices.alpha, view, "α = {:g}".format)
        live_sliders([slider], "alpha", choices.revision, lambda alpha: setattr(choices, "alpha", alpha))
    with right:
        chart(figure := charts.dose_response(doses, choices.alpha, session.name, session.subject.profile), "doses")
        st.caption("Each marker is a model pass. A hollow one is where the model stops answering.")
        _progress(session, doses, job)
    _ablations(session)
    note = single.steered_note(session.note, doses.place)
    st.html(Markup().join(map(as_html, note)))
    shown = [
        *note,
        *([Text(f"The edited run has {session.edits_in_words()}.")] if session.edits else []),
        *single.dose(doses, choices.alpha),
        sheet.chart("Dose and response", figure),
        *explanation.show(session),
    ]
    offer_pin(Sheet(f"Steering one note: {session.question.text}", shown), session.subject.setup)


def _erasers_alone(session: Session) -> None:
    st.info(NO_SAE)
    eraser_toggles(session)
    runs = {"Baseline": session.reading(), "Edited": session.reading(session.edits)}
    result = run_edit(session)
    shown: list[Table | Text] = [single.answers(runs), Text(result.sentence if result else "")]
    st.html(Markup().join(map(as_html, shown)))
    offer_pin(Sheet(session.question.text, shown), session.subject.setup)
    explanation.show(session)


def _dose_response(session: Session, latent: Latent) -> tuple[DoseResponse, Job[DoseResponse]]:
    """The points so far. The rest are computed in the background, and the slider's own stop ahead of them."""
    subject, prompt, choices, jobs = session.subject, session.prompt, session.choices, session.jobs
    removals, controls, at = choices.removals, choices.controls, choices.steer_at
    key = (latent, removals, controls, at)
    begin = partial(begin_dose_response, subject, session.note, session.question, latent, removals, controls, at=at)
    begun = jobs.wait("first doses", key, begin)
    job = jobs.find("doses", key) or jobs.start(
        "doses", key, fill_dose_response(subject, prompt, begun, lambda: choices.alpha), Priority.BACKGROUND
    )
    follow(job)
    doses, edits = job.latest or begun, session.edits
    if doses.at(choices.alpha) is None:
        urgent = jobs.ensure("dose", edits, lambda: {edits: subject.engine.readout(prompt, edits)}, Priority.CLICK)
        follow(urgent)
        doses = doses.with_passes(urgent.latest or {})
    return doses, job


def _progress(session: Session, doses: DoseResponse, job: Job[DoseResponse]) -> None:
    if waiting := len(doses.missing()):
        batches_left = waiting / session.subject.engine.edits_per_batch(session.prompt)
        batches_done = job.steps_done - 1  # the job's first step runs no pass
        left = f", about {job.seconds / batches_done * batches_left:.0f} s left" if batches_done > 0 else ""
        st.progress(1 - waiting / doses.passes, f"{doses.passes - waiting} of {doses.passes} points computed{left}")
        return
    more = session.choices.controls + CONTROLS
    st.button(
        "Add five random directions",
        on_click=setattr,
        args=(session.choices, "controls", more),
        disabled=more > MOST_CONTROLS,
        help="Nineteen are the fewest that can show an effect at p = 0.05.",
    )


def _ablations(session: Session) -> None:
    profile, choices = session.subject.profile, session.choices
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.markdown("**Ablate**", width="content", help="Ablation takes a latent out wherever it is active.")
        for group, latents in sorted(profile.groups.items(), key=lambda group: len(group[1])):
            _toggle(session, _GROUP_TITLES.get(group, group), f"group {group}", latents)
        with st.popover("Single latents"):
            extra = sorted({*choices.ablated, *filter(None, [choices.steered])})
            for latent in dict.fromkeys([*(named.latent for named in profile.latents), *extra]):
                _toggle(session, session.label(latent), f"latent {latent}", [latent])
        eraser_toggles(session)
        st.button("Clear edits", on_click=choices.clear_edits, disabled=not session.edits)
    if session.edits:
        st.caption(literal(f"The edited run has {session.edits_in_words()}."))


def _toggle(session: Session, title: str, key: str, latents: Iterable[Latent]) -> None:
    on = session.choices.ablated.issuperset(latents)
    controlled(st.toggle, literal(title), on, partial(session.choices.switch, latents), key=key)
