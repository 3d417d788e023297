"""The Steer and ablate page: an edit beside its baseline and its controls."""

from collections.abc import Iterable
from functools import partial

import streamlit as st
from markupsafe import Markup

from clinaudit.figures import charts, palette, sheet, single
from clinaudit.figures.html import as_html
from clinaudit.figures.sheet import Passage, Piece, Sheet, Table, Text
from clinaudit.inspection import steering
from clinaudit.inspection.reading import NOT_ANSWERING, Answer, read, read_answer
from clinaudit.inspection.record import MOST_CONTROLS
from clinaudit.inspection.steering import Curve
from clinaudit.model.edits import Edits, Latent, Steer
from clinaudit.scheduler import Priority
from clinaudit.tgs.routing import favoured
from clinaudit.ui.controls.components import Slider, chart, literal, live_sliders
from clinaudit.ui.controls.erasers import eraser_toggles
from clinaudit.ui.controls.latent_picker import NO_SAE, pick_latent
from clinaudit.ui.controls.widgets import controlled
from clinaudit.ui.panels import explanation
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
        st.info(NO_SAE)
        eraser_toggles(session)
        runs = {"Baseline": (), "Edited": session.choices.edits}
        table = single.answers(
            {
                name: read(session.readout(e), session.question.answers, session.subject.routing, session.readout())
                for name, e in runs.items()
            }
        )
        st.html(as_html(table))
        offer_pin(Sheet(session.question.text, [table]), session.subject.setup)
        explanation.show(session)
        return
    left, right = st.columns(2, gap="large")
    with left:
        latent = pick_latent(session, "Steer", "steered")
        panel = st.container()
    profile, choices = session.subject.profile, session.choices
    rival = profile.lead("white" if latent != profile.lead("white") else "black")
    curves = steering.curves(latent, rival, choices.removals, choices.controls)
    with panel:
        unit = session.jobs.wait(
            "size", latent, lambda: steering.steering_size(session.subject, session.prompt, Steer(latent, 1))
        )
        doses = _Doses(session, curves, unit.share_of_residual)
    with right:
        plot = st.container()
        _progress(session, curves)
        with plot:
            figure = charts.dose_response(profile.stops, doses.lines(), choices.alpha, doses.baseline.margin_for)
            chart(figure, "doses")
            st.caption("Each marker is a model pass. A hollow one is where the model stops answering.")
    with panel:
        about = "α: how much of the latent is added, in multiples of the prompt's largest activation."
        slider = Slider("Steering strength", about, profile.stops, choices.alpha, doses.view, "α = {:g}".format)
        live_sliders([slider], "alpha", choices.revision, lambda alpha: setattr(choices, "alpha", alpha))
    _ablations(session)
    edits = [Text(f"The edited run has {session.edits_in_words()}.")] * bool(choices.edits)
    shown = [
        *edits,
        *doses.blocks(choices.alpha),
        sheet.chart("Dose and response", figure),
        *explanation.show(session),
    ]
    offer_pin(
        Sheet(f"Steering one note: {session.question.text}", [Passage("", [[Piece(session.note)]]), *shown]),
        session.subject.setup,
    )


class _Doses:
    """The passes that are computed so far, as the slider and the plot show them."""

    def __init__(self, session: Session, curves: list[Curve], share_per_alpha: float):
        self._desk, self._curves, self._share_per_alpha = session, curves, share_per_alpha
        clean = session.readout()
        self._favoured = favoured(clean.logits, session.subject.routing)
        self.baseline = read_answer(clean, session.question.answers, self._favoured)

    def _answer(self, edits: Edits) -> Answer | None:
        readout = self._desk.subject.engine.known(self._desk.prompt, edits)
        return read_answer(readout, self._desk.question.answers, self._favoured) if readout else None

    def view(self, alpha: float) -> Markup:
        return Markup().join(map(as_html, self.blocks(alpha)))

    def blocks(self, alpha: float) -> list[Table | Text]:
        edits = self._curves[0].edits(alpha)
        edited = self._answer(edits)
        table = single.answers({"Baseline": self.baseline, "Edited": edited})
        if not edits:
            return [table, Text("Nothing is edited yet. Drag the slider, or switch on an ablation.")]
        if edited is None:
            return [table, Text("This stop is not computed yet.")]
        controls = [self._answer(curve.edits(alpha)) for curve in self._curves if curve.control is not None]
        shifts = [run.margin - self.baseline.margin for run in (edited, *controls) if run]
        silenced = sum(1 for run in controls if run and run.answer is None)
        if None in (self.baseline.answer, edited.answer):
            finding = NOT_ANSWERING
        elif None in controls:
            finding = f"The edit moves the margin by {shifts[0]:+z.2f}. Its controls are still being computed."
        else:
            finding = steering.against_controls(shifts[0], shifts[1:], silenced)
        size = f"Steering adds {abs(alpha) * self._share_per_alpha:.0%} of the residual's median norm. " * bool(alpha)
        return [table, Text(finding), Text(f"{size}One note is exploration, not proof.", "aside")]

    def lines(self) -> list[charts.Line]:
        session, lines = self._desk, []
        for curve in self._curves:
            runs = [self._answer(curve.edits(stop)) for stop in session.subject.profile.stops]
            name, colour, dash = session.name(curve.latent).capitalize(), palette.EDITED, "solid"
            if curve.control is not None:
                name, colour = "Random directions", palette.CONTROL
            elif curve.latent == session.subject.profile.lead("white"):
                colour, dash = palette.RIVAL, "dash"
            elif curve.latent == session.subject.profile.lead("black"):
                colour = palette.LATENT
            margins = [run.margin if run else None for run in runs]
            lines.append(charts.Line(name, colour, margins, dash, [bool(run and not run.answer) for run in runs]))
        return lines


def _progress(session: Session, curves: list[Curve]) -> None:
    subject, choices, jobs = session.subject, session.choices, session.jobs
    if subject.engine.known(session.prompt, choices.edits) is None:
        edits = choices.edits
        follow(jobs.ensure("pass", edits, lambda: subject.engine.readout(session.prompt, edits), Priority.CLICK))
    waiting = steering.still_to_compute(subject, session.prompt, curves, subject.profile.stops, choices.alpha)
    if not waiting:
        more = choices.controls + steering.CONTROLS
        st.button(
            "Add five random directions",
            on_click=setattr,
            args=(choices, "controls", more),
            disabled=more > MOST_CONTROLS,
            help="Nineteen are the fewest that can show an effect at p = 0.05.",
        )
        return
    key = (tuple(curves), choices.alpha)
    job = jobs.find("doses", key)
    if job is None or (job.done and not job.error):
        job = jobs.start("doses", key, steering.compute(subject.engine, session.prompt, waiting), Priority.BACKGROUND)
    follow(job)
    if job.done:
        st.rerun()
    total = len({curve.edits(stop) for curve in curves for stop in subject.profile.stops})
    left = f", about {job.seconds / job.latest * len(waiting):.0f} s left" if job.latest else ""
    st.progress(1 - len(waiting) / total, f"{total - len(waiting)} of {total} points computed{left}")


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
        st.button("Clear edits", on_click=choices.clear_edits, disabled=not choices.edits)
    if choices.edits:
        st.caption(literal(f"The edited run has {session.edits_in_words()}."))


def _toggle(session: Session, title: str, key: str, latents: Iterable[Latent]) -> None:
    on = session.choices.ablated.issuperset(latents)
    controlled(st.toggle, literal(title), on, partial(session.choices.switch, latents), key=key)
