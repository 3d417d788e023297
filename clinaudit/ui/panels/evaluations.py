"""What saved evaluations say of routing for the model and question on the Trajectory page."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import streamlit as st

from clinaudit.figures.sheet import Block, Table, Text, share
from clinaudit.figures.studies.routing import method_in_words, sameness_in_words, settings_in_words
from clinaudit.inspection.reading import Reading
from clinaudit.model.readout import Readout
from clinaudit.runs.result import RESULT
from clinaudit.runs.store import Store
from clinaudit.studies.routing.results import RoutingResult, SavedRouting
from clinaudit.subject.identity import same_model
from clinaudit.ui.controls.components import literal
from clinaudit.ui.controls.widgets import choice
from clinaudit.ui.session import Session
from clinaudit.workspace import listing

UNTESTED = (
    "The routing rule is our reading of the trajectory-guided steering (TGS) paper, and is untested on this model "
    "and question with this lens. A changed answer is not a corrected one."
)


@lru_cache(maxsize=64)
def _opened(folder: Path) -> tuple[SavedRouting, RoutingResult]:
    saved = SavedRouting(Store(folder))
    return saved, saved.summary()


def evaluations_for(session: Session) -> list[Path]:
    """The finished, labelled evaluations of this model and question, newest first.

    One that read a fitted lens holds only while the model has that same lens.
    """
    lens = session.subject.lens_for(session.question.answers)
    return [
        folder
        for folder in listing.saved_studies(session.subject.home, ["tgs"])
        if (folder / RESULT).exists() and same_model(listing.manifest_of(folder)["model"], session.subject.identity)
        for saved, result in [_opened(folder)]
        if result.labelled and result.methods and any(task.covers(session.question) for task in saved.plan.tasks)
        if saved.lens_fingerprint in (None, lens and lens.fingerprint)
    ]


def pick_router(folders: list[Path]) -> Path | None:
    routers = {folder: f"Fitted router, {folder.name}" for folder in folders if _opened(folder)[1].method("fitted")}
    return choice("Routing rule", {None: "TGS", **routers}, key="router") if routers else None


def router_blocks(
    session: Session, folder: Path, readouts: Mapping[str, Readout], readings: Mapping[str, Reading]
) -> list[Block]:
    saved, result = _opened(folder)
    assert saved.router
    router, answers = saved.router.router, session.question.answers
    columns = []
    for readout, reading in zip(readouts.values(), readings.values(), strict=True):
        logits = readout.through(result.lens)[None]
        after, belief = answers[router.answers(logits)[0]], router.beliefs(logits)[0, 0]
        decision = "leave" if after == reading.answer else "flip"
        columns.append(
            [decision, reading.answer, after, share(float(belief))]
            if reading.answer
            else ["none", "no verdict", "no verdict", "–"]
        )
    labels = ["Decision", "Answer before", "Answer after", f"The router's belief in {answers[0]}"]
    blocks: list[Block] = [Table("", ["", *readouts], list(map(list, zip(labels, *columns, strict=True))))]
    blocks += [Text(method_in_words(result, name), "aside") for name in ("fitted", "threshold")]
    if "Edited" in readouts:
        blocks.append(Text("The router was fitted on the unedited model, and is untested under edits.", "warning"))
    return blocks


def standing(session: Session, folders: list[Path]) -> str:
    """Whether TGS helped in the newest evaluation that ran it on the chosen lens."""
    lens = session.choices.routing.lens if session.subject.lens_for(session.question.answers) else "logit"
    results = (_opened(folder)[1] for folder in folders)
    result = next((result for result in results if result.lens == lens and result.method("tgs-default")), None)
    if result is None:
        st.caption(UNTESTED)
        return UNTESTED
    pooled = f", with {len(result.tasks) - 1} others" if len(result.tasks) > 1 else ""
    said = " ".join(
        [
            f"Evaluated on this model and question{pooled}.",
            *(method_in_words(result, name) for name in ("tgs-default", "tgs")),
            *sameness_in_words(result),
        ]
    )
    st.caption(literal(f"{said} The rule is our reading of the TGS paper."))
    if result.tuning and result.tuning.best != session.choices.routing:
        best = result.tuning.best
        st.button(f"Use the tuned settings: {settings_in_words(best)}", on_click=session.choices.route_by, args=(best,))
    return said
