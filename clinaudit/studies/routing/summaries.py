"""What the routing study's charts are drawn from: the tuning grid, and the trajectories by shape."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Int

from clinaudit.studies.routing.items import Items
from clinaudit.tgs import routing
from clinaudit.tgs.grid import Grid
from clinaudit.tgs.routing import SHAPES, LensName, RoutingSettings


@dataclass(frozen=True)
class Band:
    """The quartiles, by layer, of the margin for the model's own answer, over items of one shape and outcome."""

    shape: str
    outcome: str  # correct, wrong or unlabelled
    items: int
    quartiles: list[list[float]]


@dataclass(frozen=True)
class Tuning:
    """The grid of TGS settings. It is scored on all items, so it is optimistic; the methods' scores are held out."""

    best: RoutingSettings
    by_fold: list[RoutingSettings]
    fixes: list[list[int]]  # by τ and strength, with the best of the other settings
    breaks: list[list[int]]
    by_late_layer: dict[int, int]  # the net, with every other setting at the paper's
    by_rule: dict[str, int]  # the best net of each layer rule


def tuning_of(grid: Grid, lens: LensName) -> Tuning:
    by_rule: dict[str, int] = {}
    for rule, net in zip(grid.rules, (grid.fixes - grid.breaks).sum(axis=0), strict=True):
        by_rule[rule.layer_rule] = max(by_rule.get(rule.layer_rule, 0), int(net.max()))
    fixes, breaks = grid.at(best := grid.best())
    return Tuning(
        best=replace(best, lens=lens),
        by_fold=[replace(grid.best(fold), lens=lens) for fold in range(len(grid.fixes))],
        fixes=fixes.astype(int).tolist(),
        breaks=breaks.astype(int).tolist(),
        by_late_layer=grid.by_late_layer(),
        by_rule=by_rule,
    )


def bands_of(items: Items, shapes: Int[np.ndarray, " item"]) -> list[Band]:
    margins = routing.margins_for(items.logits, items.before[0])
    outcomes = np.select([items.labels < 0, items.before[0] == items.labels], ["unlabelled", "correct"], "wrong")
    return [
        Band(
            shape=SHAPES[shape],
            outcome=str(outcome),
            items=len(members),
            quartiles=np.quantile(members, [0.25, 0.5, 0.75], axis=0).tolist(),
        )
        for shape in np.unique(shapes)
        for outcome in np.unique(outcomes)
        if len(members := margins[(shapes == shape) & (outcomes == outcome)])
    ]
