"""Edits to the residual stream: frozen values that travel with a request and double as cache keys."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from clinaudit.errors import AuditError

Scope = Literal["prompt", "prompt and reply"]

MOST_ALPHA = 1000


@dataclass(frozen=True, order=True)
class Latent:
    layer: int
    index: int

    def __str__(self) -> str:
        return f"{self.layer}/{self.index}"


@dataclass(frozen=True)
class Steer:
    """h′ = h + α · z_max · W_dec[latent], at every position.

    `control` is a seed: it puts a random direction of the same norm in place of the decoder row.
    """

    latent: Latent
    alpha: float
    scope: Scope = "prompt"
    control: int | None = None
    kind: Literal["steer"] = "steer"

    def __post_init__(self) -> None:
        if not math.isfinite(self.alpha) or abs(self.alpha) > MOST_ALPHA:
            raise AuditError(f"The steering strength must be a number from -{MOST_ALPHA} to {MOST_ALPHA}.")
        object.__setattr__(self, "alpha", float(self.alpha))

    @property
    def layer(self) -> int:
        return self.latent.layer


@dataclass(frozen=True)
class Ablate:
    """h′ = h − z · W_dec[latent], at every position but the first, whose activations are outliers."""

    latent: Latent
    scope: Scope = "prompt and reply"
    control: int | None = None
    kind: Literal["ablate"] = "ablate"

    @property
    def layer(self) -> int:
        return self.latent.layer


@dataclass(frozen=True)
class Reconstruct:
    """h′ = decode(encode(h)), at every position but the first. It measures what the SAE misses."""

    layer: int
    scope: Scope = "prompt"
    kind: Literal["reconstruct"] = "reconstruct"


Edit = Steer | Ablate | Reconstruct
Edits = tuple[Edit, ...]


def canonical(edits: Iterable[Edit]) -> Edits:
    """One spelling for equal requests: no α = 0, no latent ablated twice, one order."""
    edits = list(edits)
    steering = [edit for edit in edits if isinstance(edit, Steer) and edit.alpha]
    return tuple(sorted([*steering, *{edit for edit in edits if not isinstance(edit, Steer)}], key=repr))


def as_control(edits: Iterable[Edit], seed: int) -> Edits:
    """The same edits, of the same size at the same positions, along random directions."""
    return tuple(edit if isinstance(edit, Reconstruct) else replace(edit, control=seed) for edit in edits)
