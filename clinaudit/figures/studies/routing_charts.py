"""The charts of the routing study."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from clinaudit.figures import palette, plots
from clinaudit.figures.charts import layout
from clinaudit.studies.routing.methods import METHODS
from clinaudit.studies.routing.results import RoutingResult
from clinaudit.studies.routing.summaries import Band
from clinaudit.tgs.grid import STRENGTHS, TAUS
from clinaudit.tgs.routing import SHAPES

_OUTCOMES = {"correct": palette.BASELINE, "wrong": palette.EDITED, "unlabelled": palette.LATENT}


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
    """Fixes minus breaks, by τ and strength."""
    scale = [[0, palette.EDITED], [0.5, "#f2f2f2"], [1, palette.BASELINE]]
    net = np.asarray(fixes) - np.asarray(breaks)
    cells = go.Heatmap(
        z=net.tolist(), x=[f"{s:g}" for s in STRENGTHS], y=[f"{t:g}" for t in TAUS], zmid=0,
        colorscale=scale, texttemplate="%{z}", colorbar={"title": "Net"},
    )  # fmt: skip
    return go.Figure(
        [cells],
        layout(
            330, xaxis={"title": "Correction strength", "type": "category"}, yaxis={"title": "τ", "type": "category"}
        ),
    )


def trade_off(fixes: Sequence[float], breaks: Sequence[float], result: RoutingResult) -> go.Figure:
    """The fix rate against the break rate as TGS's strength rises at one τ, beside the fitted methods."""
    errors = result.methods[0].errors or 0
    correct, errors = max(1, result.items - errors), max(1, errors)
    series = {
        "TGS, as its strength rises": (palette.LATENT, [b / correct for b in breaks], [f / errors for f in fixes])
    }
    for name, colour in (("fitted", palette.EDITED), ("threshold", palette.CONTROL)):
        if method := result.method(name):
            series[f"{METHODS[name].title}, held out"] = (
                colour,
                [(method.broken or 0) / correct],
                [(method.fixed or 0) / errors],
            )
    return plots.curves(series, "Break rate", "Fix rate", (True, True))
