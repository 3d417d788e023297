"""The evaluation of routing, as a sheet."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from clinaudit.figures import palette, plots
from clinaudit.figures.charts import layout
from clinaudit.figures.sheet import MISSING, Block, Cell, Sheet, Table, Text, accounting, chart, number, share
from clinaudit.stats import Interval
from clinaudit.studies.routing.measures import Score
from clinaudit.studies.routing.plan import METHODS
from clinaudit.studies.routing.results import Band, RoutingResult, Tuning
from clinaudit.tgs.grid import STRENGTHS, TAUS
from clinaudit.tgs.routing import SHAPES, RoutingSettings

_OUTCOMES = {"correct": palette.BASELINE, "wrong": palette.EDITED, "unlabelled": palette.LATENT}


def _effect(net: Interval | None) -> str:
    return "has no clear effect" if not (net and net.excludes_zero) else "helps" if net.value > 0 else "does harm"


def settings_in_words(settings: RoutingSettings) -> str:
    return f"strength {settings.strength:g}, τ = {settings.tau:g}, late layer {settings.late_layer}"


def method_in_words(result: RoutingResult, name: str) -> str:
    if (own := result.method(name)) is None:
        return ""
    title = METHODS[name] + (
        f" ({settings_in_words(result.default)})" if name == "tgs-default" and result.default else ""
    )
    if own.errors is None:
        return f"{title} changes {own.changed:,} of {own.items:,} answers. Without labels, none is known to be fixed."
    return (
        f"{title} {_effect(own.net_interval)}: it fixes {own.fixed:,} of {own.errors:,} errors and "
        f"breaks {own.broken:,} "
        f"of {own.items - own.errors:,} correct answers, a net of {number(own.net_interval, 'count')}."
    )


def _verdicts(result: RoutingResult) -> list[Block]:
    said = [method_in_words(result, name) for name in ("tgs-default", "tgs", "fitted")]
    if gain := result.router_minus_threshold:
        adds = {"helps": "adds to", "does harm": "does worse than"}.get(_effect(gain), "adds nothing clear to")
        said.append(
            f"The trajectory {adds} a plain threshold on the final margin: router minus threshold "
            f"is {number(gain, 'count')}."
        )
    blocks: list[Block] = [Text(text, "verdict") for text in said if text]
    tgs, pushes = result.method("tgs"), filter(None, map(result.method, ("bias-positive", "bias-negative")))
    if tgs and (push := max(pushes, key=lambda each: each.net or 0, default=None)):
        judged = ", which is as much as tuned TGS" * ((push.net or 0) >= (tgs.net or 0))
        control = f"One push for every note, with no routing, nets {number(push.net_interval, 'count')}{judged}."
        blocks.append(Text(control, "verdict"))
    return blocks or [
        Text(
            "No routing method was run." if result.methods else "The model answers too few items for a verdict.",
            "verdict",
        )
    ]


def _scores(title: str, first: str, named: Sequence[tuple[str, Score]], labelled: bool, folded: bool = False) -> Table:
    if not labelled:
        return Table(
            title, [first, "Items", "Changed"], [[name, s.items, s.changed] for name, s in named], folded=folded
        )
    rows: list[list[Cell]] = [
        [
            name,
            s.items,
            s.fixed or 0,
            s.broken or 0,
            share(s.fix_rate),
            share(s.break_rate, True),
            number(s.net_interval, "count"),
        ]
        for name, s in named
    ]
    return Table(title, [first, "Items", "Fixed", "Broken", "Fix rate", "Break rate", "Net"], rows, folded=folded)


def shapes_figure(bands: Sequence[Band]) -> go.Figure:
    """Medians, with the middle half of the items as a band."""
    shapes: list[str] = [shape for shape in SHAPES if any(band.shape == shape for band in bands)]
    traces, named = [], set()
    for band in bands:
        low, median, high = band.quartiles
        layers, colour = list(range(len(median))), _OUTCOMES[band.outcome]
        place = {"xaxis": f"x{shapes.index(band.shape) + 1}", "legendgroup": band.outcome, "mode": "lines"}
        traces += [
            go.Scatter(
                x=layers + layers[::-1],
                y=high + low[::-1],
                fill="toself",
                fillcolor=colour,
                opacity=0.2,
                line={"width": 0},
                showlegend=False,
                hoverinfo="skip",
                **place,
            ),
            go.Scatter(
                x=layers,
                y=median,
                line={"color": colour, "dash": "dash" if band.outcome == "wrong" else "solid"},
                name=band.outcome,
                showlegend=band.outcome not in named,
                **place,
            ),
        ]
        named.add(band.outcome)
    axes = {
        f"xaxis{n + 1}": {
            "domain": [n / len(shapes) + 0.01, (n + 1) / len(shapes) - 0.01],
            "anchor": "y",
            "title": f"Layer · {shape}: " + ", ".join(f"{b.items} {b.outcome}" for b in bands if b.shape == shape),
        }
        for n, shape in enumerate(shapes)
    }
    return go.Figure(
        traces, layout(320, yaxis={"title": "Margin for the model's answer", "zerolinecolor": palette.CONTROL}, **axes)
    )


def heat_map(fixes: ArrayLike, breaks: ArrayLike) -> go.Figure:
    scale = [[0, palette.EDITED], [0.5, "#f2f2f2"], [1, palette.BASELINE]]
    cells = go.Heatmap(
        z=np.subtract(fixes, breaks).tolist(), x=[f"{s:g}" for s in STRENGTHS], y=[f"{t:g}" for t in TAUS], zmid=0,
        colorscale=scale, texttemplate="%{z}", colorbar={"title": "Net"},
    )  # fmt: skip
    return go.Figure(
        [cells],
        layout(
            330, xaxis={"title": "Correction strength", "type": "category"}, yaxis={"title": "τ", "type": "category"}
        ),
    )


def trade_off(fixes: Sequence[float], breaks: Sequence[float], result: RoutingResult) -> go.Figure:
    """One τ's counts as the strength rises, beside the fitted methods."""
    errors = result.methods[0].errors or 0
    correct, errors = max(1, result.items - errors), max(1, errors)
    series = {
        "TGS, as its strength rises": (palette.LATENT, [b / correct for b in breaks], [f / errors for f in fixes])
    }
    for name, colour in (("fitted", palette.EDITED), ("threshold", palette.CONTROL)):
        if own := result.method(name):
            series[f"{METHODS[name]}, held out"] = (colour, [(own.broken or 0) / correct], [(own.fixed or 0) / errors])
    return plots.curves(series, "Break rate", "Fix rate", (True, True))


def _tuning(result: RoutingResult, tuning: Tuning) -> list[Block]:
    best, layers = tuning.best, sorted(tuning.by_late_layer)
    by_layer = {"The paper's other settings": (palette.LATENT, layers, [tuning.by_late_layer[n] for n in layers])}
    tau = TAUS.index(best.tau)
    return [
        Text("Tuning", "heading"),
        Text(
            f"These charts use all items, so they flatter. The best there is {settings_in_words(best)}, "
            f"with {best.layer_rule}.",
            "aside",
        ),
        chart("Net gain by strength and τ", heat_map(tuning.fixes, tuning.breaks)),
        chart("Net gain by late layer", plots.curves(by_layer, "Late layer", "Net gain")),
        chart("Fixes against breaks", trade_off(tuning.fixes[tau], tuning.breaks[tau], result)),
        Table(
            "The layer rule's settings", ["Rule", "Best net"], [[*pair] for pair in tuning.by_rule.items()], folded=True
        ),
    ]


def routing_sheet(result: RoutingResult) -> Sheet:
    methods, labelled = [(METHODS[m.name], m) for m in result.methods], result.labelled
    blocks = _verdicts(result)
    if methods:
        blocks.append(_scores("Methods" + ", on held-out patients" * labelled, "Method", methods, labelled))
    notes = [
        f"{name} ran on {m.items:,} items, where TGS nets {number(m.tgs_net_there, 'count')}."
        for name, m in methods
        if m.tgs_net_there is not None
    ]
    notes += [f"{METHODS[name]} was not run. {why}" for name, why in result.not_run.items()]
    forced = (
        ""
        if result.non_answers_right_if_constrained is None
        else f" Constrained decoding gets {result.non_answers_right_if_constrained:,} of them right."
    )
    notes += [f"{result.non_answers:,} items that the model did not answer are left out.{forced}"] * bool(
        result.non_answers
    )
    blocks += [Text(" ".join([*notes, "The routing rule is our reading of the TGS paper."]), "aside")]
    blocks += [chart("Trajectories by shape", shapes_figure(result.bands))] if result.bands else []
    swapped: list[list[Cell]] = [
        [
            name,
            c.pairs,
            share(c.before, True),
            share(c.after, True),
            *map(share, (c.fixed_among_flipping, c.fixed_among_persisting)[: 2 * labelled]),
        ]
        for name, m in methods
        if (c := m.consistency)
    ]
    swap_columns = [
        "Method",
        "Pairs",
        "Inconsistent before",
        "After",
        *["Fixed, of errors that flip", "Of those that persist"] * labelled,
    ]
    tables = [
        _scores("TGS by shape", "Shape", [(s.name, s) for s in result.by_shape], labelled, True),
        _scores(
            "By task",
            "Task",
            [(f"{task}: {METHODS[s.name]}", s) for task, own in result.by_task.items() for s in own],
            labelled,
            True,
        ),
        _scores("Under a reworded prompt", "Method", [(METHODS[s.name], s) for s in result.reworded], labelled, True),
        Table(f"Under the {result.swap} swap", swap_columns, swapped, folded=True),
        Table(
            "Flips by direction",
            ["Method", "Flips"],
            [[name, ", ".join(f"{k}: {n}" for k, n in (m.flips or {}).items()) or MISSING] for name, m in methods],
            folded=True,
        ),
        Table(
            "Net gain, by the number of labels",
            ["Labels", "Router", "Threshold"],
            [[n, *nets.values()] for n, nets in result.by_labels.items()],
        ),
    ]
    blocks += [table for table in tables if table.rows]
    blocks += _tuning(result, result.tuning) if result.tuning else []
    more = f" and {len(result.tasks) - 1} more" * (len(result.tasks) > 1)
    return Sheet(
        f"Does routing help? {result.tasks[0].replace('{question}', 'On the question in each row')}{more}",
        blocks + accounting(result.counts),
    )
