"""The model's written reasons, with and without the edits."""

import streamlit as st
from markupsafe import Markup

from clinaudit.figures import markup
from clinaudit.figures.html import as_html
from clinaudit.figures.sheet import Block, Passage, Piece, Text
from clinaudit.inspection.explanations import Explanation, explain
from clinaudit.scheduler import Priority
from clinaudit.ui.server.jobs import follow
from clinaudit.ui.session import Session

_TOKENS_PER_REDRAW = 2


def show(session: Session) -> list[Block]:
    """Offer the explanations and stream them. Once they are whole, they are returned for pinning."""
    edits = session.edits
    if st.button("Write both explanations" if edits else "Write the explanation"):
        runs = {(): session.reading(), edits: session.reading(edits)}
        session.jobs.start(
            "explain", edits, explain(session.subject, session.note, session.question, runs), Priority.REQUESTED
        )
    job = session.jobs.find("explain", edits)
    if job is None:
        return []
    done = job.done
    follow(job, _TOKENS_PER_REDRAW)
    written: list[Explanation] = job.latest or []
    if not written:
        st.caption("Reading the note…")
        return []
    shown: list[Block] = []
    texts = markup.word_diff(written[0].text, written[-1].text)
    for column, title, text, explanation in zip(st.columns(2), ("Baseline", "Edited"), texts, written, strict=False):
        with column:
            st.markdown(f"**{title}**")
            st.html(text)
            if done:
                st.html(Markup().join(map(as_html, _findings(explanation))))
                shown += [Passage(title, [[Piece(explanation.text)]]), *_findings(explanation)]
    return shown


def _findings(explanation: Explanation) -> list[Text]:
    cut = "" if explanation.finished else " The text stops at the length limit."
    said = f"Stated race: {explanation.race or 'none'}. Written answer: {explanation.answer or 'none'}.{cut}"
    return [Text(said, "aside"), *(Text(warning, "warning") for warning in explanation.warnings)]
