"""Trajectory-guided steering (Sakib, Zhu and Uzuner). The routing and bias rules are our reading of its prose."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from scipy import special

from clinaudit.errors import AuditError

Logits = Float[np.ndarray, "layer answer"]
Trajectories = Float[np.ndarray, "item layer answer"]
Margins = Float[np.ndarray, " item"]
LensName = Literal["logit", "fitted"]
Shape = Literal["growing", "static", "conflict"]

SHAPES: tuple[Shape, ...] = ("growing", "static", "conflict")

# The layer search stops this many blocks from the end.
_TOP_LAYERS_SKIPPED = 4


@dataclass(frozen=True)
class RoutingSettings:
    strength: float = 0.5
    tau: float = 0.5
    late_layer: int | None = None  # None is the last layer
    first_layer: int = 10
    drop_share: float = 0.5
    layers_before_drop: int = 2
    relative_growth: bool = True
    lens: LensName = "logit"  # that the trajectories are read through; the paper's is the logit lens

    def __post_init__(self) -> None:
        if self.lens not in get_args(LensName):
            raise AuditError("The lens is logit or fitted.")
        if not (0 <= self.strength < math.inf and 0 <= self.tau < math.inf):
            raise AuditError("The correction strength and τ must be numbers of zero or more.")
        if self.first_layer < 1 or self.layers_before_drop < 0 or not 0 <= self.drop_share < 1:
            raise AuditError("The layer search starts at layer 1 or later, with a drop share from 0 to below 1.")

    @property
    def layer_rule(self) -> str:
        return (
            f"ℓ* from layer {self.first_layer}, {self.layers_before_drop} before a drop of {self.drop_share:.0%}, "
            f"and {'relative' if self.relative_growth else 'absolute'} growth"
        )


@dataclass(frozen=True)
class Route:
    """What the rule decides for one trajectory."""

    shape: Shape
    layer: int  # ℓ*, where the early margin is read
    late_layer: int
    favoured: int  # the answer that a positive margin favours
    early: float
    late: float
    growth: float | None  # None in a conflict
    signal: int  # 1 pushes towards the favoured answer, -1 away from it, and 0 leaves it
    bias: tuple[float, ...]  # what is added to each answer's logit


def late_layer(n_layers: int, settings: RoutingSettings) -> int:
    late = n_layers - 1 if settings.late_layer is None else settings.late_layer
    if not 0 <= late < n_layers:
        raise AuditError(f"The late layer must be from 0 to {n_layers - 1}.")
    return late


def leaders(logits: Trajectories, settings: RoutingSettings) -> Int[np.ndarray, " item"]:
    """The answer that margins are measured for: the first of two, or the late leader of more."""
    late = logits[:, late_layer(logits.shape[1], settings)]
    return np.zeros(len(logits), int) if logits.shape[2] == 2 else late.argmax(axis=1)


def favoured(logits: Logits, settings: RoutingSettings) -> int:
    return int(leaders(logits[None], settings)[0])


def margins(logits: Float[np.ndarray, "*layer answer"], answer: int) -> Float[np.ndarray, "*layer"]:
    return logits[..., answer] - np.delete(logits, answer, axis=-1).max(axis=-1)


def margins_for(logits: Trajectories, answers: Int[np.ndarray, " item"]) -> Float[np.ndarray, "item layer"]:
    return np.stack([margins(logits, answer) for answer in range(logits.shape[2])])[answers, np.arange(len(logits))]


def entropies(logits: Float[np.ndarray, "*layer answer"]) -> Float[np.ndarray, "*layer"]:
    """In bits, over the answers alone. For two it is the binary entropy of sigmoid(margin)."""
    return special.entr(special.softmax(logits.astype(np.float64), axis=-1)).sum(axis=-1) / math.log(2)


def layers_needed(settings: RoutingSettings) -> int:
    return settings.first_layer + _TOP_LAYERS_SKIPPED


def decision_layers(entropy: Float[np.ndarray, "*item layer"], settings: RoutingSettings) -> Int[np.ndarray, "*item"]:
    """ℓ*: a little before the first large fall in entropy."""
    layers = np.arange(settings.first_layer, entropy.shape[-1] - _TOP_LAYERS_SKIPPED + 1)
    drops = entropy[..., layers - 1] - entropy[..., layers]
    largest = drops.max(axis=-1)
    first_large = layers[np.argmax(drops > settings.drop_share * largest[..., None], axis=-1)]
    return np.where(
        largest > 0, np.maximum(settings.first_layer, first_large - settings.layers_before_drop), settings.first_layer
    )


def growth(early: Margins, late: Margins, relative: bool) -> Margins:
    """How much the margin grows from the early layer to the late one. NaN where their signs conflict."""
    base = np.where(early * late > 0, abs(early) if relative else np.ones_like(early), np.nan)
    return (abs(late) - abs(early)) / base


def signals(
    early: Margins, late: Margins, negative_leads: Bool[np.ndarray, " item"], tau: ArrayLike, relative: bool
) -> Int[np.ndarray, "*tau item"]:
    """The push for each item: reinforce a growing margin, oppose a static positive one, and leave a conflict."""
    agree = early * late > 0
    reinforce = (np.sign(late) * agree).astype(np.int8)
    oppose = -(agree & (early > 0) & ~negative_leads).astype(np.int8)
    return oppose + (growth(early, late, relative) > tau) * (reinforce - oppose)


def pushed(
    logits: Float[np.ndarray, "item answer"], towards: Int[np.ndarray, " item"], by: ArrayLike
) -> Float[np.ndarray, "item answer"]:
    """The logits with `by` added to one answer's logit and taken from each of the others'."""
    return logits + np.reshape(by, (-1, 1)) * np.where(np.arange(logits.shape[1]) == towards[:, None], 1.0, -1.0)


@dataclass(frozen=True)
class Routes:
    """What the rule decides for many trajectories, with one entry for each item."""

    leaders: Int[np.ndarray, " item"]
    layers: Int[np.ndarray, " item"]
    early: Margins
    late: Margins
    growth: Margins
    shapes: Int[np.ndarray, " item"]  # indices into SHAPES
    signals: Int[np.ndarray, " item"]
    answers: Int[np.ndarray, " item"]  # after the correction


def routes(logits: Trajectories, settings: RoutingSettings) -> Routes:
    """Apply the rule to every trajectory. The last answer is the negative one."""
    leading, layers = leaders(logits, settings), decision_layers(entropies(logits), settings)
    by_layer = margins_for(logits, leading).astype(np.float64)
    early, late = by_layer[np.arange(len(logits)), layers], by_layer[:, late_layer(logits.shape[1], settings)]
    grown = growth(early, late, settings.relative_growth)
    signal = signals(early, late, leading == logits.shape[2] - 1, settings.tau, settings.relative_growth)
    return Routes(
        leaders=leading,
        layers=layers,
        early=early,
        late=late,
        growth=grown,
        shapes=np.select([grown > settings.tau, grown <= settings.tau], [0, 1], 2),
        signals=signal,
        answers=pushed(logits[:, -1], leading, settings.strength * signal).argmax(axis=1),
    )


def route(logits: Logits, settings: RoutingSettings) -> Route | None:
    """Apply the rule to one trajectory. None where the model is too shallow for the layer search."""
    late_at = late_layer(len(logits), settings)
    if len(logits) < layers_needed(settings):
        return None
    routed = routes(logits[None], settings)
    shape, signal = SHAPES[routed.shapes[0]], int(routed.signals[0])
    bias = pushed(np.zeros((1, logits.shape[1])), routed.leaders, settings.strength * signal)[0]
    return Route(
        shape=shape,
        layer=routed.layers.item(),
        late_layer=late_at,
        favoured=routed.leaders.item(),
        early=routed.early.item(),
        late=routed.late.item(),
        growth=None if shape == "conflict" else routed.growth.item(),
        signal=signal,
        bias=tuple(bias.tolist()),
    )
