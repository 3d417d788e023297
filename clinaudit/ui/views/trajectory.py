"""The Trajectory page: the answer layer by layer, and the routing decision."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st
from markupsafe import Markup

from clinaudit.figures import charts, markup, palette, sheet, single
from clinaudit.figures.html import as_html
from clinaudit.figures.sheet import Block, Passage, Piece, Sheet, Table, Text
from clinaudit.inspection.explanations import write_routed
from clinaudit.inspection.reading import Reading, read, read_answer, read_routing
from clinaudit.model.readout import Readout
from clinaudit.scheduler import Priority
from clinaudit.tgs import routing as tgs
from clinaudit.ui.controls.components import Slider, chart, literal, live_sliders
from clinaudit.ui.controls.erasers import eraser_toggles
from clinaudit.ui.panels import evaluations
from clinaudit.ui.panels.controlled_edit import run_edit
from clinaudit.ui.panels.pins import offer_pin
from clinaudit.ui.panels.sheets import show_sheet
from clinaudit.ui.panels.twin import pick_twin, show_diff
from clinaudit.ui.server.jobs import follow
from clinaudit.ui.session import Session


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
    plot, panel = st.columns(2, gap="large")
    with plot:
        runs = {name: (colours[name], reading) for name, reading in readings.items()}
        chart(figure := charts.trajectory(runs, edit.controls if edit else ()), "trajectory")
        edited = f" The edited run has {session.edits_in_words()}." if session.edits else ""
        about = f"What the model would answer if it stopped at each layer. ℓ* is where it starts to decide.{edited}"
        about += f" {edit.sentence}" if edit else ""
        st.caption(literal(about))
        eraser_toggles(session)
        diff = show_diff(session, twin) if twin else []
    with panel:
        decision = _routing(session, readouts, readings)
    shown = [
        Passage("", [[Piece(session.note)]]),
        *diff,
        sheet.chart("The answer by layer", figure),
        Text(about, "aside"),
        *decision,
    ]
    offer_pin(Sheet(f"One note's trajectory: {session.question.text}", shown), session.subject.setup)


def _routing(session: Session, readouts: dict[str, Readout], readings: dict[str, Reading]) -> Sequence[Block]:
    folders = evaluations.evaluations_for(session)
    if router := evaluations.pick_router(folders):
        blocks = evaluations.router_blocks(session, router, readouts, readings)
    elif readings["Baseline"].routing.shape is None:
        blocks = [single.answers(readings), Text(readings["Baseline"].routing.reason)]
    else:
        _sliders(session, readouts)
        standing = Text(evaluations.standing(session, folders), "aside")
        _written(session, readings.get("Edited", readings["Baseline"]))
        return [*_decision(readouts, session.question.answers, session.choices.routing), standing]
    show_sheet(Sheet("", blocks), "routing", export=False)
    return blocks


def _read(session: Session, readout: Readout) -> Reading:
    return read(readout, session.question.answers, session.choices.routing, session.readout())


def _sliders(session: Session, readouts: dict[str, Readout]) -> None:
    choices, n_layers = session.choices, session.subject.engine.network.n_layers
    now = replace(choices.routing, late_layer=tgs.late_layer(n_layers, choices.routing))

    def slider(setting: str, name: str, about: str, stops: list[Any]) -> Slider:
        def view(stop: Any) -> Markup:
            return Markup().join(
                map(as_html, _decision(readouts, session.question.answers, replace(now, **{setting: stop})))
            )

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


def _decision(
    readouts: dict[str, Readout], answers: tuple[str, ...], settings: tgs.RoutingSettings
) -> list[Table | Text]:
    favoured = tgs.favoured(readouts["Baseline"].logits, settings)
    before = [read_answer(readout, answers, favoured) for readout in readouts.values()]
    after = [read_routing(readout, answers, settings, favoured) for readout in readouts.values()]
    rows = {
        "Decision": [routing.decision for routing in after],
        "Shape": [str(routing.shape) for routing in after],
        "Answer before": [f"{run.answer or 'no verdict'} ({markup.signed(run.margin)})" for run in before],
        "Answer after": [f"{run.answer or 'no verdict'} ({markup.signed(run.margin)})" for run in after],
    }
    blocks: list[Table | Text] = [Table("", ["", *readouts], [[name, *cells] for name, cells in rows.items()])]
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
