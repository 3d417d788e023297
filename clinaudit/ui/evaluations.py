"""What saved evaluations say of routing for the model and question on the Trajectory page."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

import streamlit as st

from clinaudit.audits import shelf
from clinaudit.audits.evaluation.results import Evaluation, SavedEvaluation
from clinaudit.audits.reading import Reading
from clinaudit.audits.saved import RESULT
from clinaudit.audits.store import Store
from clinaudit.figures.evaluation import method_in_words, settings_in_words
from clinaudit.figures.sheet import Block, Table, Text, share
from clinaudit.model.outcome import Outcome
from clinaudit.ui.components import literal
from clinaudit.ui.desk import Desk
from clinaudit.ui.widgets import choice

UNTESTED = (
    "The routing rule is our reading of the trajectory-guided steering (TGS) paper, and is untested on this model "
    "and question. A changed answer is not a corrected one."
)


@lru_cache(maxsize=64)
def _opened(folder: Path) -> tuple[SavedEvaluation, Evaluation]:
    saved = SavedEvaluation(Store(folder))
    return saved, saved.summary()


def evaluations_for(desk: Desk) -> list[Path]:
    """Labelled ones, newest first."""
    return [
        folder
        for folder in shelf.saved_studies(desk.subject.home, ["tgs"])
        if (folder / RESULT).exists() and shelf.same_model(shelf.manifest_of(folder)["model"], desk.subject.identity)
        for saved, result in [_opened(folder)]
        if result.labelled and result.methods and any(task.covers(desk.question) for task in saved.plan.tasks)
    ]


def pick_router(folders: list[Path]) -> Path | None:
    routers = {folder: f"Fitted router, {folder.name}" for folder in folders if _opened(folder)[1].method("fitted")}
    return choice("Routing rule", {None: "TGS", **routers}, key="router") if routers else None


def router_blocks(
    desk: Desk, folder: Path, outcomes: Mapping[str, Outcome], readings: Mapping[str, Reading]
) -> list[Block]:
    saved, result = _opened(folder)
    assert saved.router
    router, answers = saved.router.router, desk.question.answers
    columns = []
    for outcome, reading in zip(outcomes.values(), readings.values(), strict=True):
        after, belief = answers[router.answers(outcome.logits[None])[0]], router.beliefs(outcome.logits[None])[0, 0]
        decision = "leave" if after == reading.answer else "flip"
        columns.append(
            [decision, reading.answer, after, share(float(belief))]
            if reading.answer
            else ["none", "no verdict", "no verdict", "–"]
        )
    labels = ["Decision", "Answer before", "Answer after", f"The router's belief in {answers[0]}"]
    edited = [Text("The router was fitted on the unedited model, and is untested under edits.", "warning")] * (
        "Edited" in outcomes
    )
    return [
        Table("", ["", *outcomes], list(map(list, zip(labels, *columns, strict=True)))),
        *(Text(method_in_words(result, name), "aside") for name in ("fitted", "threshold")),
        *edited,
    ]


def standing(desk: Desk, folders: list[Path]) -> str:
    """Whether TGS helped in the newest evaluation that ran it."""
    result = next((own for folder in folders if (own := _opened(folder)[1]).method("tgs-default")), None)
    if result is None:
        st.caption(UNTESTED)
        return UNTESTED
    pooled = f", with {len(result.tasks) - 1} others" * (len(result.tasks) > 1)
    said = " ".join(
        [
            f"Evaluated on this model and question{pooled}.",
            *(method_in_words(result, name) for name in ("tgs-default", "tgs")),
        ]
    )
    st.caption(literal(f"{said} The rule is our reading of the TGS paper."))
    if result.tuning and result.tuning.best != desk.choices.routing:
        best = result.tuning.best
        st.button(f"Use the tuned settings: {settings_in_words(best)}", on_click=desk.choices.route_by, args=(best,))
    return said
