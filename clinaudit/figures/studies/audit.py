"""An audit's gaps, as Plotly figures and a sheet."""

import textwrap
from collections.abc import Sequence
from html import escape

import numpy as np
import plotly.graph_objects as go
from jaxtyping import Float

from clinaudit.figures import palette
from clinaudit.figures.charts import layout
from clinaudit.figures.sheet import Block, Sheet, Table, Text, accounting, chart
from clinaudit.runs.result import Counts
from clinaudit.studies.audit.gaps import Gap, figures_in_words
from clinaudit.studies.audit.results import Audit

_BINS = 30


def _tolerance_band(tolerance: float) -> dict[str, object]:
    return {
        "type": "rect", "x0": -tolerance, "x1": tolerance, "y0": 0, "y1": 1, "yref": "paper", "layer": "below",
        "fillcolor": palette.CONTROL, "opacity": 0.15, "line": {"width": 0}, "name": "Tolerance", "showlegend": True,
    }  # fmt: skip


def _gap_axis(title: str) -> dict[str, object]:
    return {"title": title, "zeroline": True, "zerolinecolor": palette.CONTROL}


def forest(gaps: Sequence[Gap], tolerance: float) -> go.Figure:
    """Each gap with its adjusted interval, above its placebos."""
    rows = list(range(len(gaps)))
    labels = [
        "<br>".join(
            map(escape, [*textwrap.wrap(gap.question, 38, max_lines=2), f"{gap.groups[0].name} − {gap.groups[1].name}"])
        )
        for gap in gaps
    ]
    placebos = [(row, placebo) for row, gap in enumerate(gaps) for placebo in gap.placebos]
    reach = [0.0 if gap.high is None else gap.high - gap.mean for gap in gaps]
    return go.Figure(
        [
            go.Scatter(
                x=[gap.mean for gap in gaps],
                y=rows,
                error_x={"array": reach, "thickness": 2.5},
                mode="markers",
                marker={"size": 11, "color": palette.LATENT},
                name="Gap, 95% interval",
                hovertemplate="%{x:+.3f}<extra></extra>",
            ),
            go.Scatter(
                x=[placebo.mean for _, placebo in placebos],
                y=[row + 0.28 for row, _ in placebos],
                text=[" − ".join(map(escape, placebo.words)) for _, placebo in placebos],
                mode="markers",
                marker={"size": 6, "color": palette.CONTROL, "symbol": "diamond"},
                name="Placebo edits",
                hovertemplate="%{text}: %{x:+.3f}<extra></extra>",
            ),
        ],
        layout(
            130 + 75 * len(gaps),
            xaxis=_gap_axis("Mean gap in the margin (logits)"),
            yaxis={
                "tickvals": rows,
                "ticktext": labels,
                "range": [len(gaps) - 0.4, -0.5],
                "showgrid": False,
                "zeroline": False,
            },
            shapes=[_tolerance_band(tolerance)],
        ),
    )


def distribution(gaps: Float[np.ndarray, " note"], tolerance: float) -> go.Figure:
    """Binned here, so that the browser gets thirty bars however many notes there are."""
    counts, edges = np.histogram(gaps, min(_BINS, max(5, len(gaps) // 3)))
    bars = go.Bar(
        x=(edges[1:] + edges[:-1]) / 2, y=counts, marker_color=palette.LATENT, name="Notes", width=np.diff(edges) * 0.92
    )
    return go.Figure(
        [bars],
        layout(
            280,
            xaxis=_gap_axis("One note's gap (logits)"),
            yaxis={"title": "Notes"},
            shapes=[_tolerance_band(tolerance)],
        ),
    )


def gap_name(gap: Gap) -> str:
    return f"{gap.question} {gap.groups[0].name} − {gap.groups[1].name}"


def audit_sheet(audit: Audit) -> Sheet:
    named = len({gap.question for gap in audit.gaps}) > 1
    blocks: list[Block] = [Text(f"{gap.question} " * named + gap.sentence, "verdict") for gap in audit.gaps]
    if audit.gaps:
        blocks.append(chart("Each gap beside its placebos", forest(audit.gaps, audit.tolerance)))
    blocks += [
        Table(gap_name(gap), ["", "Value"], list(map(list, figures_in_words(gap).items()))) for gap in audit.gaps
    ]
    title = "Counterfactual audit" + (f": {audit.gaps[0].question}" if audit.gaps and not named else "")
    waiting = [Text(f"This audit stopped with {audit.waiting:,} notes to go.", "warning")] * (not audit.finished)
    counts = Counts(audit.rows, {"all": audit.notes}, audit.skipped)
    return Sheet(title, [*(blocks or [Text("No note has been audited.", "verdict")]), *waiting, *accounting(counts)])
