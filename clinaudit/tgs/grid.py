"""Fixes and breaks for every setting of the routing rule at once, from stored trajectories."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int

from clinaudit.tgs import routing
from clinaudit.tgs.routing import RoutingSettings, Trajectories

STRENGTHS = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0)
TAUS = (0.0, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0)
# The paper's values come first, and so win ties.
FIRST_LAYERS, DROP_SHARES, LAYERS_BEFORE = (10, 6, 14), (0.5, 0.25), (2, 0)

GridCounts = Float[np.ndarray, "fold rule tau strength"]


@dataclass(frozen=True)
class Grid:
    rules: list[RoutingSettings]  # every setting but τ and the strength
    fixes: GridCounts
    breaks: GridCounts

    def best(self, without_fold: int | None = None) -> RoutingSettings:
        """The settings with the most fixes minus breaks, on all folds or on all but one."""
        net = self.fixes - self.breaks
        net = net.sum(axis=0) - (0 if without_fold is None else net[without_fold])
        # Among equals, the weakest correction.
        strength, rule, tau = np.unravel_index(np.argmax(net.transpose(2, 0, 1)), np.array(net.shape)[[2, 0, 1]])
        return replace(self.rules[rule], tau=TAUS[tau], strength=STRENGTHS[strength])

    def at(self, rule: RoutingSettings) -> tuple[Float[np.ndarray, "tau strength"], Float[np.ndarray, "tau strength"]]:
        """One rule's fixes and breaks, over all folds."""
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
    in_fold = list(itertools.starmap(slice, itertools.pairwise(edges)))
    entropy = routing.entropies(logits)
    early_layers = {search: routing.decision_layers(entropy, search) for search in _layer_searches(depth)}
    items, taus = np.arange(len(logits)), np.array(TAUS)[:, None]
    margins = np.stack([routing.margins(logits, answer) for answer in range(logits.shape[2])]).astype(np.float64)
    rules, counts = [], []
    for late_layer in range(depth - 1, min((search.first_layer for search in early_layers), default=depth), -1):
        leaders = routing.leaders(logits, RoutingSettings(late_layer=late_layer))
        if_up, if_down = (_fixed_and_broken(logits[:, -1], labels, leaders, sign) for sign in (1, -1))
        late, negative_leads = margins[leaders, items, late_layer], leaders == logits.shape[2] - 1
        for (search, layers), relative in itertools.product(early_layers.items(), (True, False)):
            if late_layer > search.first_layer:
                signal = routing.signals(margins[leaders, items, layers], late, negative_leads, taus, relative)
                up, down = (signal > 0).astype(np.float32), (signal < 0).astype(np.float32)
                counts.append([up[:, fold] @ if_up[fold] + down[:, fold] @ if_down[fold] for fold in in_fold])
                rules.append(replace(search, late_layer=late_layer, relative_growth=relative))
    shape = (len(rules), len(in_fold), len(TAUS), 2, len(STRENGTHS))
    table: np.ndarray = np.array(counts).reshape(shape).swapaxes(0, 1)
    return Grid(rules=rules, fixes=table[..., 0, :], breaks=table[..., 1, :])


def _layer_searches(depth: int) -> list[RoutingSettings]:
    """Every way to find ℓ* that a model of this depth allows."""
    searches = [
        RoutingSettings(first_layer=first, drop_share=share, layers_before_drop=before)
        for first, share, before in itertools.product(FIRST_LAYERS, DROP_SHARES, LAYERS_BEFORE)
    ]
    return [search for search in searches if depth >= routing.layers_needed(search)]


def _fixed_and_broken(
    final: Float[np.ndarray, "item answer"],
    labels: Int[np.ndarray, " item"],
    towards: Int[np.ndarray, " item"],
    sign: int,
) -> Float[np.ndarray, "item 2*strength"]:
    """Whether a push of each strength fixes each item, and then whether it breaks it."""
    was_right = (final.argmax(axis=1) == labels)[:, None]
    after = [routing.pushed(final, towards, sign * strength).argmax(axis=1) for strength in STRENGTHS]
    is_right = np.stack(after, axis=1) == labels[:, None]
    return np.hstack([is_right & ~was_right, ~is_right & was_right]).astype(np.float32)
