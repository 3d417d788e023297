"""Finds where routing does not read the note: it decides the same for nearly all, or its early reading never varies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from clinaudit.tgs import routing
from clinaudit.tgs.routing import RoutingSettings, Trajectories

_NEARLY_ALL = 0.95
# Fewer items can all be alike by chance.
_LEAST_ITEMS = 10


@dataclass(frozen=True, kw_only=True)
class SameDecision:
    """The rule does one thing to nearly every item of a task."""

    task: str
    items: int
    count: int
    signal: int  # 1 pushes towards `answer`, -1 away from it, and 0 leaves the item
    answer: str


@dataclass(frozen=True, kw_only=True)
class SameReading:
    """At ℓ* the lens favours one answer for nearly every item of a task, though the output does not."""

    task: str
    items: int
    count: int
    answer: str
    count_at_output: int


def same_decision(
    task: str, logits: Trajectories, settings: RoutingSettings, answers: Sequence[str]
) -> SameDecision | None:
    routes = routing.routes(logits, settings)
    # Leaving an item is one decision, whichever answer leads.
    decisions = routes.signals * (routes.leaders + 1)
    if (decision := _usual(decisions)) is None:
        return None
    return SameDecision(
        task=task,
        items=len(logits),
        count=int((decisions == decision).sum()),
        signal=int(np.sign(decision)),
        answer=answers[abs(decision) - 1] if decision else "",
    )


def same_reading(
    task: str, logits: Trajectories, settings: RoutingSettings, answers: Sequence[str], layer: int | None = None
) -> SameReading | None:
    """At `layer`, or else at each item's own ℓ*."""
    layers = routing.decision_layers(routing.entropies(logits), settings) if layer is None else layer
    early, final = logits[np.arange(len(logits)), layers].argmax(axis=1), logits[:, -1].argmax(axis=1)
    if (answer := _usual(early)) is None or answer == _usual(final):
        return None
    return SameReading(
        task=task,
        items=len(logits),
        count=int((early == answer).sum()),
        answer=answers[answer],
        count_at_output=int((final == answer).sum()),
    )


def _usual(values: Int[np.ndarray, " item"]) -> int | None:
    """The value that nearly every item has, if there is one."""
    distinct, counts = np.unique(values, return_counts=True)
    enough = len(values) >= _LEAST_ITEMS and counts.max() >= _NEARLY_ALL * len(values)
    return int(distinct[counts.argmax()]) if enough else None
