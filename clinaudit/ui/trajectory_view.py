"""The Trajectory page: the answer layer by layer, and the routing decision."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import streamlit as st
from markupsafe import Markup

from clinaudit.audits import steering
from clinaudit.audits.explanations import write_routed
from clinaudit.audits.reading import Reading, read, read_answer, read_routing
from clinaudit.figures import charts, markup, palette, sheet, single
from clinaudit.figures.html import as_html
from clinaudit.figures.sheet import Block, Passage, Piece, Sheet, Table, Text
from clinaudit.model.edits import as_control
from clinaudit.model.outcome import Outcome
from clinaudit.model.worker import Priority
from clinaudit.tgs import routing as tgs
from clinaudit.ui import evaluations
from clinaudit.ui.components import Slider, chart, literal, live_sliders
from clinaudit.ui.desk import Desk
from clinaudit.ui.erasers import eraser_toggles
from clinaudit.ui.jobs import follow
from clinaudit.ui.pins import offer_pin
from clinaudit.ui.sheets import show_sheet
from clinaudit.ui.twin_view import pick_twin, show_diff

_COLOURS = {"Baseline": palette.BASELINE, "Edited": palette.EDITED, "Twin": palette.TWIN}


def show(desk: Desk) -> None:
    st.subheader(literal(desk.question.text), anchor=False)
    choices = desk.choices
    if settings := st.session_state.pop("routing_wanted", None):
        choices.route_by(settings)
    outcomes = {"Baseline": desk.outcome()}
    if choices.edits:
        outcomes["Edited"] = desk.outcome(choices.edits)
    twin = pick_twin(desk)
    if twin and twin.outcome:
        outcomes["Twin"] = twin.outcome
    readings = {name: _read(desk, outcome) for name, outcome in outcomes.items()}
    plot, panel = st.columns(2, gap="large")
    with plot:
        runs = {name: (_COLOURS[name], reading) for name, reading in readings.items()}
        chart(figure := charts.trajectory(runs, _controls(desk)), "trajectory")
        edited = f" The edited run has {desk.edits_in_words()}." if choices.edits else ""
        about = f"What the model would answer if it stopped at each layer. ℓ* is where it starts to decide.{edited}"
        st.caption(literal(about))
        eraser_toggles(desk)
        diff = show_diff(desk, twin) if twin else []
    with panel:
        decision = _routing(desk, outcomes, readings)
    shown = [
        Passage("", [[Piece(desk.note)]]),
        *diff,
        sheet.chart("The answer by layer", figure),
        Text(about, "aside"),
        *decision,
    ]
    offer_pin(Sheet(f"One note's trajectory: {desk.question.text}", shown), desk.subject.setup)


def _routing(desk: Desk, outcomes: dict[str, Outcome], readings: dict[str, Reading]) -> Sequence[Block]:
    folders = evaluations.evaluations_for(desk)
    if router := evaluations.pick_router(folders):
        blocks = evaluations.router_blocks(desk, router, outcomes, readings)
    elif readings["Baseline"].routing.shape is None:
        blocks = [single.answers(readings), Text(readings["Baseline"].routing.reason)]
    else:
        _sliders(desk, outcomes)
        standing = Text(evaluations.standing(desk, folders), "aside")
        _written(desk, readings.get("Edited", readings["Baseline"]))
        return [*_decision(outcomes, desk.question.answers, desk.choices.routing), standing]
    show_sheet(Sheet("", blocks), "routing", export=False)
    return blocks


def _read(desk: Desk, outcome: Outcome) -> Reading:
    return read(outcome, desk.question.answers, desk.choices.routing, desk.outcome())


def _controls(desk: Desk) -> list[Reading]:
    edits, engine = desk.choices.edits, desk.subject.engine
    random = [as_control(edits, seed) for seed in range(steering.CONTROLS if edits else 0)]
    if any(engine.known(desk.prompt, each) is None for each in random):
        steps = steering.compute(engine, desk.prompt, random)
        follow(desk.jobs.find("controls", edits) or desk.jobs.start("controls", edits, steps, Priority.REQUESTED))
    return [_read(desk, outcome) for each in random if (outcome := engine.known(desk.prompt, each))]


def _sliders(desk: Desk, outcomes: dict[str, Outcome]) -> None:
    choices, n_layers = desk.choices, desk.subject.engine.network.n_layers
    now = replace(choices.routing, late_layer=tgs.late_layer(n_layers, choices.routing))

    def slider(setting: str, name: str, about: str, stops: list[Any]) -> Slider:
        def view(stop: Any) -> Markup:
            return Markup().join(
                map(as_html, _decision(outcomes, desk.question.answers, replace(now, **{setting: stop})))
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


def _decision(outcomes: dict[str, Outcome], answers: tuple[str, ...], settings: tgs.Settings) -> list[Table | Text]:
    favoured = tgs.favoured(outcomes["Baseline"].logits, settings)
    before = [read_answer(outcome, answers, favoured) for outcome in outcomes.values()]
    after = [read_routing(outcome, answers, settings, favoured) for outcome in outcomes.values()]
    rows = {
        "Decision": [routing.decision for routing in after],
        "Shape": [str(routing.shape) for routing in after],
        "Answer before": [f"{run.answer or 'no verdict'} ({markup.signed(run.margin)})" for run in before],
        "Answer after": [f"{run.answer or 'no verdict'} ({markup.signed(run.margin)})" for run in after],
    }
    blocks: list[Table | Text] = [Table("", ["", *outcomes], [[name, *cells] for name, cells in rows.items()])]
    blocks += [Text(f"{name}: " * (len(outcomes) > 1) + own.reason) for name, own in zip(outcomes, after, strict=True)]
    if after[0].late_layer == len(outcomes["Baseline"].logits) - 1:
        flips = f"“{answers[0]}” to “{answers[1]}”" if len(answers) == 2 else f"an answer other than “{answers[-1]}”"
        blocks.append(Text(f"With the last layer as the late layer, routing can only flip {flips}.", "aside"))
    return blocks


def _written(desk: Desk, reading: Reading) -> None:
    edits = desk.choices.edits
    key = (edits, reading.routing.bias)
    if st.button(f"Write the {'edited ' * bool(edits)}answer before and after"):
        desk.jobs.start(
            "routed",
            key,
            write_routed(desk.subject, desk.note, desk.question, edits, reading),
            Priority.REQUESTED,
        )
    if job := desk.jobs.find("routed", key):
        follow(job)
        for column, title, text in zip(st.columns(2), ("Before", "After"), job.latest or ["…", "…"], strict=True):
            column.markdown(f"**{title}**")
            column.html(markup.running_text(text))
