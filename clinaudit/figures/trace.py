"""The trace and the fitted lens's scores, as charts and sheets."""

from typing import TYPE_CHECKING

import plotly.graph_objects as go

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import Block, Sheet, Table, Text, chart, share

if TYPE_CHECKING:
    from clinaudit.inspection.lens.scores import LensScores
    from clinaudit.inspection.trace import Trace

_SITES = ("In the mention", "In the note")


def trace_chart(trace: Trace) -> go.Figure:
    layers = [shares.layer for shares in trace.layers]
    series = {
        _SITES[0]: (palette.TWIN, layers, [shares.patient for shares in trace.layers]),
        _SITES[1]: (palette.BASELINE, layers, [shares.note for shares in trace.layers]),
    }
    figure = plots.curves(series, "After layer", "Share of the gap", percent=(False, True))
    for layer in trace.setup.saes:
        figure.add_vline(layer, line={"color": palette.CONTROL, "dash": "dot"}, annotation_text="SAE")
    return figure


def trace_sheet(trace: Trace) -> Sheet:
    blocks: list[Block] = [Text(trace.finding)]
    if trace.layers:
        rows = [
            [shares.layer, share(shares.patient), share(shares.note), "SAE" if shares.layer in trace.setup.saes else ""]
            for shares in trace.layers
        ]
        blocks.append(chart("", trace_chart(trace)))
        if trace.setup.dtype != "float32":
            blocks.append(
                Text(f"The shares are computed in float32, where the gap is {trace.exact_gap:+.2f}.", "aside")
            )
        blocks.append(Table("Share of the gap", ["After layer", *_SITES, ""], rows, folded=True))
    return Sheet("", blocks)


def lens_sheet(scores: LensScores) -> Sheet:
    card, late = scores.card, slice(scores.two_thirds, -1)
    groups = {"All": scores.all_questions, "With mixed answers": scores.mixed_questions}
    rows = [
        [
            name,
            group.questions,
            share(min(group.fitted[late], default=None)),
            share(min(group.logit[late], default=None)),
            share(group.commonest),
        ]
        for name, group in groups.items()
        if group
    ]
    blocks: list[Block] = [
        Text(f"Fitted on {card.prompts:,} prompts: {card.notes:,} notes and {card.questions:,} questions."),
        Text(scores.sentence),
        Table(
            f"Agreement with the final answer on {scores.held_out_notes} held-out notes, "
            f"at the worst layer from {scores.two_thirds} on",
            ["Questions", "Count", "Fitted lens", "Logit lens", "Commonest answer"],
            rows,
        ),
    ]
    fitted, logit = (min(r[scores.two_thirds :]) for r in (scores.fitted_correlation, scores.logit_correlation))
    blocks.append(Text(f"Correlation with the output from note to note: fitted {fitted:.2f}, logit lens {logit:.2f}."))
    if scores.answering < 0.5:
        blocks.append(Text(f"The model gave one of the answers for only {scores.answering:.0%} of prompts.", "warning"))
    return Sheet(f"A lens for {', '.join(card.answers)}", blocks)
