"""Each method's answers. Whatever is tuned or fitted is so on other patients than those that it answers for."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Int

from clinaudit.studies.routing.items import NOT_RUN, Items, Pairs, unpacked
from clinaudit.studies.routing.plan import PLAIN
from clinaudit.tgs import routing
from clinaudit.tgs.grid import STRENGTHS, Grid, sweep
from clinaudit.tgs.router import MOST_LABELS, Answers, Router, fit_router
from clinaudit.tgs.routing import RoutingSettings, Trajectories

FROM_TRAJECTORIES = ("tgs", "tgs-default", "fitted", "threshold")


class Methods:
    def __init__(self, items: Items, default: RoutingSettings, most_breaks: float, seed: int):
        self._items, self._default, self._most_breaks, self._seed = items, default, most_breaks, seed
        self._labelled = bool((items.labels >= 0).all())
        self._depth = items.logits.shape[1]

    @property
    def routable(self) -> bool:
        return self._depth >= routing.layers_needed(self._default)

    def answers(self, name: str) -> Pairs | str:
        """The answers, or the reason that there are none."""
        items = self._items
        if name.startswith("tgs") and not self.routable:
            return f"Routing needs {routing.layers_needed(self._default)} layers or more."
        if name.startswith("tgs"):
            return self._by_fold(lambda fold, logits, _: routing.routes(logits, self.settings(name, fold)).answers)
        if name in ("fitted", "threshold"):
            return self.fitted(name)
        if name in ("caa", "fairsteer"):
            return self._nudged(name)
        if name == "constrained":
            return np.where(
                items.before == NOT_RUN, NOT_RUN, [each[:, -1].argmax(1) for each in (items.logits, items.twin_logits)]
            )
        if name == "oracle":
            strength = [
                self.settings("tgs" if self.routable else "", fold).strength or self._default.strength
                for fold in range(items.folds.max() + 1)
            ]
            return self._by_fold(
                lambda fold, logits, held: routing.pushed(logits[:, -1], items.labels[held], strength[fold]).argmax(1)
            )
        if name.startswith("bias") or name.endswith("all"):
            return self._pushed(name)
        return items.answers(name)

    @cached_property
    def grid(self) -> Grid:
        return sweep(self._items.logits, self._items.labels, self._items.folds)

    def settings(self, name: str, fold: int | None) -> RoutingSettings:
        return self.grid.best(without_fold=fold) if name == "tgs" else self._default

    def shapes(self, name: str) -> Answers:
        return self._by_fold(lambda fold, logits, _: routing.routes(logits, self.settings(name, fold)).shapes)[0]

    def router(self, name: str, among: Bool[np.ndarray, " item"], labels: int = MOST_LABELS) -> Router:
        items = self._items
        drawn = np.random.default_rng(self._seed).permutation(np.flatnonzero(among))[:labels]
        first_layer = self._depth - 1 if name == "threshold" else min(self._default.first_layer, self._depth // 2)
        return fit_router(
            items.logits[drawn], items.labels[drawn], items.patients[drawn], first_layer, self._most_breaks
        )

    def fitted(self, name: str, labels: int = MOST_LABELS) -> Pairs:
        routers = [self.router(name, ~held, labels) for held in self._held_out()]
        return self._by_fold(lambda fold, logits, _: routers[fold].answers(logits))

    def _held_out(self) -> Iterator[Bool[np.ndarray, " item"]]:
        return (self._items.folds == fold for fold in range(self._items.folds.max() + 1))

    def _by_fold(self, answer: Callable[[int, Trajectories, Bool[np.ndarray, " item"]], Answers]) -> Pairs:
        items, found = self._items, np.zeros_like(self._items.before)
        for fold, held in enumerate(self._held_out()):
            found[:, held] = [answer(fold, logits[held], held) for logits in (items.logits, items.twin_logits)]
        return items.from_logits(*found)

    def _best_of(self, candidates: Int[np.ndarray, "candidate arm item"]) -> Pairs:
        right, found = candidates[:, 0] == self._items.labels, candidates[0].copy()
        for held in self._held_out():
            found[:, held] = candidates[right[:, ~held].sum(axis=1).argmax()][:, held]
        return found

    def _pushed(self, name: str) -> Pairs:
        def answers(logits: Trajectories, strength: float) -> Answers:
            if name.startswith("bias"):
                target = np.full(len(logits), 0 if name == "bias-positive" else logits.shape[2] - 1)
            else:
                target = logits[:, routing.late_layer(self._depth, self._default)].argmax(axis=1)
            return routing.pushed(logits[:, -1], target, -strength if name == "oppose-all" else strength).argmax(axis=1)

        items = self._items
        strengths = STRENGTHS[1:] if self._labelled else [self._default.strength]
        return self._best_of(
            np.stack([items.from_logits(answers(items.logits, s), answers(items.twin_logits, s)) for s in strengths])
        )

    def _nudged(self, name: str) -> Pairs | str:
        items = self._items
        arms = [items.of(PLAIN, arm) for arm in (0, 1)]
        if "nudged" not in arms[0] or arms[0].nudged.isna().all():
            return "There are too few counterfactual pairs to fit it on."
        candidates = np.full((len(arms[0].nudged.dropna().iloc[0]), *items.before.shape), NOT_RUN)
        for arm, own in enumerate(arms):
            if (run := own.nudged.notna().to_numpy()).any():
                nudged = unpacked(own.nudged[run], np.int8)
                fires = unpacked(own.fires[run], np.bool_) | (name == "caa")
                candidates[:, arm, run] = np.where(fires, nudged, items.before[arm, run, None]).T
        return self._best_of(candidates)


def default_settings(late_layer: int | None, depth: int) -> RoutingSettings:
    return RoutingSettings(late_layer=routing.late_layer(depth, RoutingSettings(late_layer=late_layer)))
