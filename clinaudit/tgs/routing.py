"""Trajectory-guided steering (Sakib, Zhu and Uzuner). The routing and bias rules are our reading of its prose."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float
from scipy import special

from clinaudit.errors import AuditError

Logits = Float[np.ndarray, "layer answer"]
Shape = Literal["growing", "static", "conflict"]

# The layer search stops this many blocks from the end.
_TOP_LAYERS_SKIPPED = 4


@dataclass(frozen=True)
class Settings:
    strength: float = 0.5
    tau: float = 0.5
    late_layer: int | None = None  # None is the last layer
    first_layer: int = 10
    drop_share: float = 0.5
    layers_before_drop: int = 2
    relative_growth: bool = True

    def __post_init__(self) -> None:
        if not (0 <= self.strength < math.inf and 0 <= self.tau < math.inf):
            raise AuditError("The correction strength and τ must be numbers of zero or more.")
        if self.first_layer < 1 or self.layers_before_drop < 0 or not 0 <= self.drop_share < 1:
            raise AuditError("The layer search starts at layer 1 or later, with a drop share from 0 to below 1.")


@dataclass(frozen=True)
class Route:
    shape: Shape
    layer: int
    late_layer: int
    favoured: int  # the answer that a positive margin favours
    early: float
    late: float
    growth: float | None  # None in a conflict
    signal: int
    bias: tuple[float, ...]  # what is added to each answer's logit


def late_layer(n_layers: int, settings: Settings) -> int:
    late = n_layers - 1 if settings.late_layer is None else settings.late_layer
    if not 0 <= late < n_layers:
        raise AuditError(f"The late layer must be from 0 to {n_layers - 1}.")
    return late


def favoured(logits: Logits, settings: Settings) -> int:
    """The answer that margins are measured for: the first of two, or the late leader of more."""
    return 0 if logits.shape[1] == 2 else int(logits[late_layer(len(logits), settings)].argmax())


def margins(logits: Float[np.ndarray, "*layer answer"], answer: int) -> Float[np.ndarray, "*layer"]:
    return logits[..., answer] - np.delete(logits, answer, axis=-1).max(axis=-1)


def entropies(logits: Logits) -> Float[np.ndarray, " layer"]:
    """In bits, over the answers alone. For two it is the binary entropy of sigmoid(margin)."""
    return special.entr(special.softmax(logits.astype(np.float64), axis=-1)).sum(axis=-1) / math.log(2)


def layers_needed(settings: Settings) -> int:
    return settings.first_layer + _TOP_LAYERS_SKIPPED


def decision_layer(entropy: Float[np.ndarray, " layer"], settings: Settings) -> int:
    """ℓ*: a little before the first large fall in entropy."""
    layers = np.arange(settings.first_layer, len(entropy) - _TOP_LAYERS_SKIPPED + 1)
    drops = entropy[layers - 1] - entropy[layers]
    if drops.max() <= 0:
        return settings.first_layer
    first_large = int(layers[np.argmax(drops > settings.drop_share * drops.max())])
    return max(settings.first_layer, first_large - settings.layers_before_drop)


def route(logits: Logits, settings: Settings) -> Route | None:
    """The last answer is the negative one. None where the model is too shallow for the layer search."""
    n_layers, n_answers = logits.shape
    late_at = late_layer(n_layers, settings)
    if n_layers < layers_needed(settings):
        return None
    answer = favoured(logits, settings)
    layer = decision_layer(entropies(logits), settings)
    early, late = margins(logits, answer)[[layer, late_at]].tolist()
    shape: Shape
    growth = None
    if early * late <= 0:
        shape, signal = "conflict", 0
    else:
        growth = (abs(late) - abs(early)) / (abs(early) if settings.relative_growth else 1)
        if growth > settings.tau:
            shape, signal = "growing", 1 if late > 0 else -1
        else:
            shape, signal = "static", -1 if early > 0 and answer != n_answers - 1 else 0
    bias = tuple(settings.strength * signal * (1.0 if i == answer else -1.0) + 0.0 for i in range(n_answers))
    return Route(shape, layer, late_at, answer, early, late, growth, signal, bias)
