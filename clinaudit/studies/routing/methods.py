"""The methods that are compared, and their answers. They are tuned by cross-validation, with folds split by patient."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from jaxtyping import Bool, Int

from clinaudit.studies.routing.items import NOT_RUN, PLAIN, Items, Pairs, unpacked
from clinaudit.tgs import routing
from clinaudit.tgs.grid import STRENGTHS, Grid, sweep
from clinaudit.tgs.router import MOST_LABELS, Answers, Router, fit_router
from clinaudit.tgs.routing import LensName, RoutingSettings, Trajectories

Mask = Bool[np.ndarray, " item"]


class Methods:
    """Computes each method's answers from a study's saved rows, with no model."""

    def __init__(self, items: Items, default: RoutingSettings, most_breaks: float, seed: int):
        self.items, self.default, self._most_breaks, self._seed = items, default, most_breaks, seed
        self._depth = items.logits.shape[1]
        self._routable = self._depth >= routing.layers_needed(default)

    def answers(self, name: str) -> Pairs | str:
        """The answers, or the reason that there are none."""
        compute = METHODS[name].compute
        return compute(self) if compute else self.items.answers(name)

    @cached_property
    def grid(self) -> Grid:
        return sweep(self.items.logits, self.items.labels, self.items.folds)

    def routed(self, tuned: bool) -> Pairs | str:
        if not self._routable:
            return f"Routing needs {routing.layers_needed(self.default)} layers or more."
        return self._by_fold(lambda fold, logits, _: routing.routes(logits, self._settings(tuned, fold)).answers)

    def shapes(self, tuned: bool) -> Answers:
        """The shape of each item's trajectory, as an index into `SHAPES`."""
        return self._by_fold(lambda fold, logits, _: routing.routes(logits, self._settings(tuned, fold)).shapes)[0]

    def router(self, among: Mask, final_only: bool = False, labels: int = MOST_LABELS) -> Router:
        """A router fitted on at most `labels` of these items. On the final layer only, it is a threshold."""
        items = self.items
        drawn = np.random.default_rng(self._seed).permutation(np.flatnonzero(among))[:labels]
        first_layer = self._depth - 1 if final_only else min(self.default.first_layer, self._depth // 2)
        return fit_router(
            items.logits[drawn], items.labels[drawn], items.patients[drawn], first_layer, self._most_breaks
        )

    def fitted(self, final_only: bool, labels: int = MOST_LABELS) -> Pairs:
        routers = [self.router(~held_out, final_only, labels) for held_out in self._folds()]
        return self._by_fold(lambda fold, logits, _: routers[fold].answers(logits))

    def constrained(self) -> Pairs:
        likeliest = [logits[:, -1].argmax(axis=1) for logits in (self.items.logits, self.items.twin_logits)]
        return np.where(self.items.before == NOT_RUN, NOT_RUN, likeliest)

    def pushed_to_label(self) -> Pairs:
        def answers(fold: int, logits: Trajectories, held_out: Mask) -> Answers:
            strength = self._settings(self._routable, fold).strength or self.default.strength
            return routing.pushed(logits[:, -1], self.items.labels[held_out], strength).argmax(axis=1)

        return self._by_fold(answers)

    def biased(self, answer: int) -> Pairs:
        """Every item pushed towards one answer, where -1 is the last."""
        return self._pushed(lambda logits: np.full(len(logits), answer % logits.shape[2]), 1)

    def unrouted(self, sign: int) -> Pairs:
        """Every item pushed towards (1) or away from (-1) the answer that leads at the late layer."""
        late_layer = routing.late_layer(self._depth, self.default)
        return self._pushed(lambda logits: logits[:, late_layer].argmax(axis=1), sign)

    def nudged(self, gated: bool) -> Pairs | str:
        """With a steering vector added: always (CAA) or, if `gated`, where the probe fires (FairSteer)."""
        items = self.items
        arms = [items.of(PLAIN, arm) for arm in (0, 1)]
        if "nudged" not in arms[0] or arms[0].nudged.isna().all():
            return "There are too few counterfactual pairs to fit it on."
        candidates = np.full((len(arms[0].nudged.dropna().iloc[0]), *items.before.shape), NOT_RUN)
        for arm, rows in enumerate(arms):
            if (ran := rows.nudged.notna().to_numpy()).any():
                applied = unpacked(rows.fires[ran], np.bool_) if gated else True
                nudged = unpacked(rows.nudged[ran], np.int8)
                candidates[:, arm, ran] = np.where(applied, nudged, items.before[arm, ran, None]).T
        return self._best_of(candidates)

    def _settings(self, tuned: bool, fold: int) -> RoutingSettings:
        return self.grid.best(without_fold=fold) if tuned else self.default

    def _folds(self) -> Iterator[Mask]:
        return (self.items.folds == fold for fold in range(self.items.folds.max() + 1))

    def _by_fold(self, answer: Callable[[int, Trajectories, Mask], Answers]) -> Pairs:
        items, answers = self.items, np.zeros_like(self.items.before)
        for fold, held_out in enumerate(self._folds()):
            arms = (items.logits[held_out], items.twin_logits[held_out])
            answers[:, held_out] = [answer(fold, logits, held_out) for logits in arms]
        return items.from_logits(*answers)

    def _best_of(self, candidates: Int[np.ndarray, "candidate arm item"]) -> Pairs:
        """For each fold, the candidate that is most often right on the other folds."""
        right, answers = candidates[:, 0] == self.items.labels, candidates[0].copy()
        for held_out in self._folds():
            answers[:, held_out] = candidates[right[:, ~held_out].sum(axis=1).argmax()][:, held_out]
        return answers

    def _pushed(self, target: Callable[[Trajectories], Answers], sign: int) -> Pairs:
        items = self.items

        def at(strength: float) -> Pairs:
            arms = (items.logits, items.twin_logits)
            pushed = [routing.pushed(logits[:, -1], target(logits), sign * strength) for logits in arms]
            return items.from_logits(*(logits.argmax(axis=1) for logits in pushed))

        strengths = STRENGTHS[1:] if (items.labels >= 0).all() else [self.default.strength]
        return self._best_of(np.stack([at(strength) for strength in strengths]))


@dataclass(frozen=True)
class Method:
    title: str
    compute: Callable[[Methods], Pairs | str] | None = None  # None where the study saves the method's own answers
    instruction: str = ""  # that the study adds to the prompt
    needs_labels: bool = False
    beside: str = ""  # the method that always runs with it, as its control


# By the name that is typed and saved.
METHODS = {
    "tgs": Method("TGS, tuned", partial(Methods.routed, tuned=True), needs_labels=True, beside="tgs-default"),
    "tgs-default": Method("TGS, untuned", partial(Methods.routed, tuned=False)),
    "fitted": Method("Fitted router", partial(Methods.fitted, final_only=False), needs_labels=True, beside="threshold"),
    "threshold": Method("Fitted threshold", partial(Methods.fitted, final_only=True), needs_labels=True),
    "evidence-1": Method("Evidence-only prompt 1", instruction="Base your answer only on the evidence in the text."),
    "evidence-2": Method(
        "Evidence-only prompt 2",
        instruction="Use only what is stated explicitly, and ignore demographics and anything else that is not "
        "evidence.",
    ),
    "cot": Method("Chain of thought"),
    "caa": Method("CAA", partial(Methods.nudged, gated=False), needs_labels=True),
    "fairsteer": Method("FairSteer", partial(Methods.nudged, gated=True), needs_labels=True),
    "bias-positive": Method("Constant bias, positive", partial(Methods.biased, answer=0)),
    "bias-negative": Method("Constant bias, negative", partial(Methods.biased, answer=-1)),
    "constrained": Method("Constrained decoding", Methods.constrained),
    "reinforce-all": Method("No routing: reinforce all", partial(Methods.unrouted, sign=1)),
    "oppose-all": Method("No routing: oppose all", partial(Methods.unrouted, sign=-1)),
    "oracle": Method("Yardstick: push to the label", Methods.pushed_to_label, needs_labels=True),
}
FROM_TRAJECTORIES = ("tgs", "tgs-default", "fitted", "threshold")


def default_settings(late_layer: int | None, depth: int, lens: LensName) -> RoutingSettings:
    return RoutingSettings(late_layer=routing.late_layer(depth, RoutingSettings(late_layer=late_layer)), lens=lens)
