"""One note's dose-response and trajectory, as Plotly figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from html import escape
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go

from clinaudit.figures import palette
from clinaudit.inspection.reading import Reading
from clinaudit.model.edits import Latent

if TYPE_CHECKING:
    from clinaudit.inspection.dose_response import Curve, DoseResponse
    from clinaudit.model.profiles import Profile


@dataclass(frozen=True)
class Line:
    name: str
    colour: str
    values: Sequence[float | None]  # None is not computed, and is left as a gap
    dash: str = "solid"
    hollow: Sequence[bool] = ()  # points where the model is not answering
    width: float = 2.5


def layout(height: int, **settings: Any) -> dict[str, Any]:
    legend = {"orientation": "h", "yanchor": "bottom", "y": 1.02, "x": 0}
    return {"height": height, "margin": {"l": 10, "r": 10, "t": 30, "b": 10}, "legend": legend, **settings}


def _traces(x: Sequence[float], lines: Sequence[Line], hover: str, **settings: Any) -> list[dict[str, Any]]:
    names = [line.name for line in lines]
    return [
        {
            "type": "scatter",
            "x": list(x),
            "y": list(line.values),
            "name": escape(line.name),
            "legendgroup": line.name,
            "showlegend": names.index(line.name) == number,
            "mode": "lines+markers",
            "line": {"color": line.colour, "width": 1 if faint else line.width, "dash": line.dash},
            "marker": {
                "size": 5 if faint else 7,
                "symbol": ["circle-open" if flag else "circle" for flag in line.hollow] or "circle",
            },
            "zorder": 0 if faint else 1,
            "hovertemplate": hover,
            **settings,
        }
        for number, line in enumerate(lines)
        for faint in [line.colour == palette.CONTROL]
    ]


def _upright(x: float, text: str) -> dict[str, Any]:
    return {
        "type": "line",
        "x0": x,
        "x1": x,
        "y0": 0,
        "y1": 1,
        "yref": "paper",
        "line": {"color": palette.CONTROL, "dash": "dot", "width": 1.5},
        "label": {
            "text": text,
            "textposition": "end",
            "textangle": 0,
            "xanchor": "right",
            "yanchor": "top",
            "padding": 4,
        },
    }


def _margin_axis(answer: str) -> dict[str, Any]:
    title = f"Margin for {escape(answer)} (logits)"
    return {"title": title, "zeroline": True, "zerolinecolor": palette.CONTROL, "rangemode": "tozero"}


def dose_response(doses: DoseResponse, alpha: float, name_of: Callable[[Latent], str], profile: Profile) -> go.Figure:
    """The margin at each steering strength, with an upright line at `alpha`."""

    def line(curve: Curve) -> Line:
        name, colour = name_of(curve.steer.latent).capitalize(), palette.EDITED
        if curve.steer.control is not None:
            name, colour = "Random directions", palette.CONTROL
        elif curve.steer.latent == profile.lead("white"):
            colour = palette.RIVAL
        elif curve.steer.latent == profile.lead("black"):
            colour = palette.LATENT
        return Line(
            name=name,
            colour=colour,
            values=[run.margin if run else None for run in curve.answers],
            dash="dash" if colour == palette.RIVAL else "solid",
            hollow=[run is not None and run.answer is None for run in curve.answers],
        )

    stops, lines = doses.stops, list(map(line, doses.curves))
    pad = (stops[-1] - stops[0]) * 0.04
    xaxis = {
        "title": "Steering strength α",
        "range": [stops[0] - pad, stops[-1] + pad],
        "tickvals": list(stops),
    }
    return go.Figure(
        _traces(stops, lines, "α %{x}: margin %{y:+.2f}"),
        layout(380, xaxis=xaxis, yaxis=_margin_axis(doses.baseline.margin_for), shapes=[_upright(alpha, "")]),
    )


def trajectory(
    runs: Mapping[str, tuple[str, Reading]], controls: Sequence[Reading], lens: str, rough_before: int = 0
) -> go.Figure:
    """Margin above and entropy below, through one lens. Routing's layers are marked where it reads this lens.

    `runs` gives each name a colour and a reading; the first is the baseline. Layers before `rough_before` are shaded.
    """

    def margin_of(reading: Reading) -> Sequence[float]:
        return reading.trajectory if lens == "logit" else reading.fitted_trajectory or ()

    def entropy_of(reading: Reading) -> Sequence[float]:
        return reading.entropy if lens == "logit" else reading.fitted_entropy or ()

    drawn = [(name, *run) for name, run in runs.items()]
    drawn += [("Random directions", palette.CONTROL, reading) for reading in controls]
    first = drawn[0][2]
    layers, routed = range(len(first.trajectory)), first.routing.lens == lens
    # Runs often coincide, so the baseline is drawn wide and the others over it.
    margins = [
        Line(
            name,
            colour,
            margin_of(reading),
            "dot" if colour == palette.TWIN else "solid",
            width=6 if reading is first else 2,
        )
        for name, colour, reading in drawn
    ]
    entropies = [replace(line, values=entropy_of(run[2])) for line, run in zip(margins, drawn, strict=True)]
    stars = [
        {
            "type": "scatter", "x": [layer], "y": [margin_of(reading)[layer]], "mode": "markers+text",
            "text": ["ℓ*"], "textposition": "top center", "showlegend": False, "zorder": 2, "hoverinfo": "skip",
            "marker": {"symbol": "star", "size": 17, "color": colour}, "legendgroup": name,
        }
        for name, (colour, reading) in runs.items()
        if routed and (layer := reading.routing.layer) is not None
    ]  # fmt: skip
    reach = 1.2 * max(abs(value) for _, _, reading in drawn for value in margin_of(reading))
    ticks = [*layers[:-3:4], layers[-1]]
    shapes = [_upright(first.routing.late_layer, "late layer")] if routed else []
    if rough_before:
        shapes.append({
            "type": "rect", "x0": -0.5, "x1": rough_before - 0.5, "y0": 0, "y1": 1, "yref": "paper", "layer": "below",
            "fillcolor": palette.CONTROL, "opacity": 0.15, "line": {"width": 0},
        })  # fmt: skip
    return go.Figure(
        _traces(layers, margins, "layer %{x}: margin %{y:+.2f}")
        + _traces(layers, entropies, "layer %{x}: %{y:.2f} bits", yaxis="y2", showlegend=False)
        + stars,
        layout(
            400,
            xaxis={
                "title": "Layer",
                "anchor": "y2",
                "tickvals": ticks,
                "ticktext": [*map(str, ticks[:-1]), "output"],
            },
            yaxis={**_margin_axis(first.margin_for), "domain": [0.34, 1], "range": [-reach, reach]},
            yaxis2={"title": "Entropy (bits)", "domain": [0, 0.27], "rangemode": "tozero"},
            shapes=shapes,
        ),
    )
