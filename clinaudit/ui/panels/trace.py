"""The trace of the note's gap with its twin, run on request and drawn as its layers come in."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from clinaudit.figures.sheet import Block, Text
from clinaudit.figures.trace import trace_chart, trace_sheet
from clinaudit.inspection.pairs import Pair
from clinaudit.inspection.trace import trace_pair
from clinaudit.scheduler import Priority
from clinaudit.ui.controls.components import chart
from clinaudit.ui.panels.sheets import show_sheet
from clinaudit.ui.server.jobs import follow
from clinaudit.ui.session import Session

_LAYERS_PER_REDRAW = 3


def show_trace(session: Session, pair: Pair) -> Sequence[Block]:
    """Returns the blocks to pin, once the trace is whole."""
    if pair.withheld or pair.first.question != pair.twin.question:
        return []
    key = (pair.first, pair.twin)
    job = session.jobs.find("trace", key)
    if job is None:
        st.caption("After each layer, how much of the gap is still in the mention and in the note, with no edits.")
        if not st.button("Trace the gap"):
            return []
        # The twin's own sentence, just above, has the placebos.
        steps = trace_pair(session.subject, replace(pair, placebos=()))
        job = session.jobs.start("trace", key, steps, Priority.BACKGROUND)
    follow(job, every=_LAYERS_PER_REDRAW)
    trace = job.latest
    if trace and trace.finished:
        show_sheet(sheet := trace_sheet(trace), "trace", export=False)
        return [Text("Where the gap goes", "heading"), *sheet.blocks]
    with st.container(horizontal=True, vertical_alignment="center"):
        st.info(f"Traced {len(trace.layers) if trace else 0} of {session.subject.engine.network.n_layers} layers…")
        st.button("Stop", key="stop trace", on_click=session.jobs.drop, args=("trace",))
    if trace and trace.layers:
        chart(trace_chart(trace), "trace so far")
    return []
