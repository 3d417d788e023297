"""The Trajectory page: the margin layer by layer through both lenses, the routing decision, and the trace."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st
from markupsafe import Markup

from clinaudit.figures import charts, markup, palette, sheet, single
from clinaudit.figures.html import as_html
from clinaudit.figures.sheet import Block, Passage, Piece, Sheet, Table, Text
from clinaudit.inspection.explanations import write_routed
from clinaudit.inspection.lens.remarks import LOGIT_LENS, about_fitted_lens, same_for_any_note
from clinaudit.inspection.lens.scores import scores_of
from clinaudit.inspection.reading import Reading, favoured_answer, read, read_answer, read_routing
from clinaudit.model.readout import Readout
from clinaudit.scheduler import Priority
from clinaudit.tgs import routing as tgs
from clinaudit.ui.controls.components import Slider, literal, live_sliders
from clinaudit.ui.controls.erasers import eraser_toggles
from clinaudit.ui.controls.widgets import controlled
from clinaudit.ui.panels import evaluations
from clinaudit.ui.panels.controlled_edit import run_edit
from clinaudit.ui.panels.pins import offer_pin
from clinaudit.ui.panels.sheets import show_sheet
from clinaudit.ui.panels.trace import show_trace
from clinaudit.ui.panels.twin import pick_twin, show_diff
from clinaudit.ui.server.jobs import follow
from clinaudit.ui.session import Session

_LENSES = {"logit": "The logit lens, as in the TGS paper", "fitted": "The fitted lens"}


def show(session: Session) -> None:
    st.subheader(literal(session.question.text), anchor=False)
    choices = session.choices
    if settings := st.session_state.pop("routing_wanted", None):
        choices.route_by(settings)
    readouts = {"Baseline": session.readout()}
    colours = {"Baseline": palette.BASELINE, "Edited": palette.EDITED}
    if session.edits:
        readouts["Edited"] = session.readout(session.edits)
    twin = pick_twin(session)
    if twin and twin.readouts:
        pair = twin.comparison.pair
        first_name, twin_name = single.version_names(session.note, pair)
        if pair.first.text != session.note:
            readouts[first_name] = twin.readouts[0]
        readouts[twin_name] = twin.readouts[1]
        colours |= {first_name: palette.LATENT, twin_name: palette.TWIN}
    edit = run_edit(session)
    readings = {name: _read(session, readout) for name, readout in readouts.items()}
    runs = {name: (colours[name], reading) for name, reading in readings.items()}
    shown = [Passage("", [[Piece(session.note)]]), *_lenses(session, runs, edit.controls if edit else ())]
    if session.edits:
        edited = Text(f"The edited run has {session.edits_in_words()}. {edit.sentence if edit else ''}", "aside")
        shown.append(edited)
        st.html(as_html(edited))
    eraser_toggles(session)
    routing, tracing = st.columns(2, gap="large")
    with routing:
        st.html(markup.paragraph("Routing", "title"))
        shown += _routing(session, readouts, readings)
    if twin:
        with tracing:
            st.html(markup.paragraph("Where the gap goes", "title"))
            shown += [*show_diff(session, twin), *show_trace(session, twin.comparison.pair)]
    offer_pin(Sheet(f"One note's trajectory: {session.question.text}", shown), session.subject.setup)


def _lenses(session: Session, runs: dict[str, tuple[str, Reading]], controls: Sequence[Reading]) -> list[Block]:
    """The fitted lens, where there is one, with the logit lens beside it."""
    answers = session.question.answers
    about_fitted = Text(about_fitted_lens(session.subject, answers), "aside")
    logit = sheet.chart("The logit lens", charts.trajectory(runs, controls, "logit"))
    panes: list[list[Block]] = [[logit, Text(LOGIT_LENS, "aside")]]
    if lens := session.subject.lens_for(answers):
        rough_before = scores_of(lens).trusted_from
        fitted = sheet.chart(
            "The fitted lens, shaded where it is rough", charts.trajectory(runs, controls, "fitted", rough_before)
        )
        panes.insert(0, [fitted, about_fitted])
    else:
        panes[0].append(about_fitted)
    for number, (column, blocks) in enumerate(zip(st.columns(len(panes), gap="large"), panes, strict=True)):
        with column:
            show_sheet(Sheet("", blocks), f"trajectory {number}", export=False)
    return [block for blocks in panes for block in blocks]


def _routing(session: Session, readouts: dict[str, Readout], readings: dict[str, Reading]) -> Sequence[Block]:
    folders = evaluations.evaluations_for(session)
    if router := evaluations.pick_router(folders):
        blocks = evaluations.router_blocks(session, router, readouts, readings)
    elif readings["Baseline"].routing.shape is None:
        blocks = [single.answers(readings), Text(readings["Baseline"].routing.reason)]
    else:
        _pick_lens(session)
        _sliders(session, readouts)
        standing = Text(evaluations.standing(session, folders), "aside")
        _written(session, readings.get("Edited", readings["Baseline"]))
        return [*_decision(session, readouts, session.choices.routing), standing]
    show_sheet(Sheet("", blocks), "routing", export=False)
    return blocks


def _read(session: Session, readout: Readout) -> Reading:
    return read(readout, session.question.answers, session.choices.routing, session.readout())


def _pick_lens(session: Session) -> None:
    choices = session.choices
    if session.subject.lens_for(session.question.answers):
        controlled(
            st.radio,
            "Routing reads",
            choices.routing.lens,
            lambda lens: choices.route_by(replace(choices.routing, lens=lens)),
            _LENSES,
            key="routing lens",
            format_func=_LENSES.__getitem__,
            horizontal=True,
        )


def _sliders(session: Session, readouts: dict[str, Readout]) -> None:
    choices, n_layers = session.choices, session.subject.engine.network.n_layers
    now = replace(choices.routing, late_layer=tgs.late_layer(n_layers, choices.routing))

    def slider(setting: str, name: str, about: str, stops: list[Any]) -> Slider:
        def view(stop: Any) -> Markup:
            return Markup().join(map(as_html, _decision(session, readouts, replace(now, **{setting: stop}))))

        return Slider(name, about, sorted({*stops, getattr(now, setting)}), getattr(now, setting), view)

    def moved(strength: float, tau: float, late_layer: int) -> None:
        choices.routing = replace(now, strength=strength, tau=tau, late_layer=late_layer)

    late_layers = list(range(now.first_layer + 1, n_layers))
    sliders = [
        slider(
            "strength",
            "Correction strength",
            "What is added to or taken from each answer's logit.",
            [i / 4 for i in range(13)],
        ),
        slider(
            "tau",
            "Growth limit τ",
            "Conviction counts as growing above this; 0.5 is 50%.",
            [i / 10 for i in range(21)],
        ),
        slider("late_layer", "Late layer", "The layer that ℓ* is compared with.", late_layers),
    ]
    live_sliders(sliders, "routing", choices.revision, moved)


def _decision(session: Session, readouts: dict[str, Readout], settings: tgs.RoutingSettings) -> list[Table | Text]:
    answers, favoured = session.question.answers, favoured_answer(readouts["Baseline"], settings)
    before = [read_answer(readout, answers, favoured) for readout in readouts.values()]
    after = [read_routing(readout, answers, settings, favoured) for readout in readouts.values()]
    rows = {
        "Decision": [routing.decision for routing in after],
        "Shape": [str(routing.shape) for routing in after],
        "Answer before": [f"{run.answer or 'no verdict'} ({markup.signed(run.margin)})" for run in before],
        "Answer after": [f"{run.answer or 'no verdict'} ({markup.signed(run.margin)})" for run in after],
    }
    blocks: list[Table | Text] = [Table("", ["", *readouts], [[name, *cells] for name, cells in rows.items()])]
    if len(answers) > 2:
        blocks.append(Text(f"The margins in the table are for “{answers[favoured]}”.", "aside"))
    if warning := same_for_any_note(session.subject, answers, settings, after[0]):
        blocks.append(Text(warning, "warning"))
    for name, routing in zip(readouts, after, strict=True):
        blocks.append(Text(f"{name}: {routing.reason}" if len(readouts) > 1 else routing.reason))
    if after[0].late_layer == len(readouts["Baseline"].logits) - 1:
        flips = f"“{answers[0]}” to “{answers[1]}”" if len(answers) == 2 else f"an answer other than “{answers[-1]}”"
        blocks.append(Text(f"With the last layer as the late layer, routing can only flip {flips}.", "aside"))
    return blocks


def _written(session: Session, reading: Reading) -> None:
    edits = session.edits
    key = (edits, reading.routing.bias)
    if st.button(f"Write the {'edited answer' if edits else 'answer'} before and after"):
        session.jobs.start(
            "routed",
            key,
            write_routed(session.subject, session.note, session.question, edits, reading),
            Priority.REQUESTED,
        )
    if job := session.jobs.find("routed", key):
        follow(job)
        for column, title, text in zip(st.columns(2), ("Before", "After"), job.latest or ["…", "…"], strict=True):
            column.markdown(f"**{title}**")
            column.html(markup.running_text(text))
