"""Fixes and breaks for every setting of the routing rule at once, from stored trajectories."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from clinaudit.tgs import routing
from clinaudit.tgs.routing import RoutingSettings, Trajectories

STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0)
TAUS = (0.0, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0)
# The paper's own come first, and so win ties.
FIRST_LAYERS, DROP_SHARES, LAYERS_BEFORE = (10, 6, 14), (0.5, 0.25), (2, 0)

Counts = Float[np.ndarray, "fold rule tau strength"]


@dataclass(frozen=True)
class Grid:
    rules: list[RoutingSettings]  # every setting but τ and the strength
    fixes: Counts
    breaks: Counts

    def best(self, without_fold: int | None = None) -> RoutingSettings:
        net = self.fixes - self.breaks
        net = net.sum(axis=0) - (0 if without_fold is None else net[without_fold])
        # Among equals, the weakest correction.
        strength, rule, tau = np.unravel_index(np.argmax(net.transpose(2, 0, 1)), np.array(net.shape)[[2, 0, 1]])
        return replace(self.rules[rule], tau=TAUS[tau], strength=STRENGTHS[strength])

    def at(self, rule: RoutingSettings) -> tuple[Float[np.ndarray, "tau strength"], Float[np.ndarray, "tau strength"]]:
        place = self.rules.index(replace(rule, tau=RoutingSettings.tau, strength=RoutingSettings.strength))
        return self.fixes[:, place].sum(axis=0), self.breaks[:, place].sum(axis=0)

    def by_late_layer(self) -> dict[int, int]:
        """The net gain with every other setting at the paper's."""
        place = TAUS.index(RoutingSettings.tau), STRENGTHS.index(RoutingSettings.strength)
        papers = (rule for rule in self.rules if replace(rule, late_layer=None) == RoutingSettings())
        return {rule.late_layer or 0: int(np.subtract(*self.at(rule))[place]) for rule in papers}


def sweep(logits: Trajectories, labels: Int[np.ndarray, " item"], folds: Int[np.ndarray, " item"]) -> Grid:
    """What a push does to an item depends only on its direction and strength, so the grid is a matrix product."""
    order = np.argsort(folds, kind="stable")
    logits, labels, depth = logits[order], labels[order], logits.shape[1]
    edges = np.searchsorted(folds[order], np.arange(folds.max() + 2))
    entropy, right = routing.entropies(logits), logits[:, -1].argmax(axis=1) == labels
    searches = [
        RoutingSettings(first_layer=first, drop_share=share, layers_before_drop=before)
        for first, share, before in itertools.product(FIRST_LAYERS, DROP_SHARES, LAYERS_BEFORE)
    ]
    layers = {each: routing.decision_layers(entropy, each) for each in searches if depth >= routing.layers_needed(each)}
    items, taus = np.arange(len(logits)), np.array(TAUS)[:, None]
    by_answer = np.stack([routing.margins(logits, answer) for answer in range(logits.shape[2])]).astype(np.float64)
    rules, counts = [], []
    for late in range(depth - 1, min((each.first_layer for each in layers), default=depth), -1):
        leaders = routing.leaders(logits, RoutingSettings(late_layer=late))
        changes = []
        for sign in (1, -1):
            after = np.stack(
                [routing.pushed(logits[:, -1], leaders, sign * each).argmax(1) == labels for each in STRENGTHS], 1
            )
            changes.append(np.hstack([after & ~right[:, None], ~after & right[:, None]]).astype(np.float32))
        late_margins, negative = by_answer[leaders, items, late], leaders == logits.shape[2] - 1
        for (search, layer), relative in itertools.product(layers.items(), (True, False)):
            if late > search.first_layer:
                signal = routing.signals(by_answer[leaders, items, layer], late_margins, negative, taus, relative)
                up, down = (signal > 0).astype(np.float32), (signal < 0).astype(np.float32)
                counts.append(
                    [
                        up[:, a:b] @ changes[0][a:b] + down[:, a:b] @ changes[1][a:b]
                        for a, b in itertools.pairwise(edges)
                    ]
                )
                rules.append(replace(search, late_layer=late, relative_growth=relative))
    table: np.ndarray = (
        np.array(counts).reshape((len(rules), len(edges) - 1, len(TAUS), 2, len(STRENGTHS))).swapaxes(0, 1)
    )
    return Grid(rules, table[..., 0, :], table[..., 1, :])
