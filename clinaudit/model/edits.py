"""Edits to the residual stream: frozen values that travel with a request and double as cache keys."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from jaxtyping import Float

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


Rows = Float[np.ndarray, "rank d_model"]


@dataclass(frozen=True)
class Directions:
    """A projection's arrays R, W and c. They are compared and printed by their hash, which is the only field."""

    digest: str

    @classmethod
    def of(cls, read: Rows, write: Rows, centre: Float[np.ndarray, " rank"]) -> "Directions":
        arrays = tuple(np.array(each, np.float32, order="C") for each in (read, write, centre))
        made = cls(hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:16])
        vars(made)["_arrays"] = arrays
        return made

    @property
    def arrays(self) -> tuple[Rows, Rows, Float[np.ndarray, " rank"]]:
        return vars(self)["_arrays"]

    def first(self, rank: int) -> "Directions":
        return self.of(*(each[:rank] for each in self.arrays))


@dataclass(frozen=True)
class Erase:
    """h′ = h − (h · Rᵀ − c) · W, at every position but the first. It needs no SAE.

    Its control moves each token as far, along random directions.
    """

    layer: int
    directions: Directions
    scope: Scope = "prompt and reply"
    control: int | None = None
    kind: Literal["erase"] = "erase"


Edit = Steer | Ablate | Reconstruct | Erase
Edits = tuple[Edit, ...]


def canonical(edits: Iterable[Edit]) -> Edits:
    """One spelling for equal requests: no α = 0, no latent ablated twice, one order."""
    edits = list(edits)
    steering = [edit for edit in edits if isinstance(edit, Steer) and edit.alpha]
    return tuple(sorted([*steering, *{edit for edit in edits if not isinstance(edit, Steer)}], key=repr))


def as_control(edits: Iterable[Edit], seed: int) -> Edits:
    """The same edits, of the same size at the same positions, along random directions."""
    return tuple(edit if isinstance(edit, Reconstruct) else replace(edit, control=seed) for edit in edits)
