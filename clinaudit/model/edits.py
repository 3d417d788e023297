"""Edits to the residual stream: frozen values that travel with a request and double as cache keys."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from jaxtyping import Float

from clinaudit.errors import AuditError

Scope = Literal["prompt", "prompt and reply"]
# Where a latent is added: at two tokens where the note introduces the patient, or at every token of the prompt.
SteerAt = Literal["patient", "prompt"]

MOST_ALPHA = 1000


@dataclass(frozen=True, order=True)
class Latent:
    layer: int
    index: int

    def __str__(self) -> str:
        return f"{self.layer}/{self.index}"


@dataclass(frozen=True)
class Steer:
    """h′ = h + α · unit · W_dec[latent], at every position or only at the prompt's `positions`.

    `unit` is an activation of the latent. Without one it is z_max, the largest activation on the unedited prompt.
    `control` is a seed: it puts a random direction of the same norm in place of the decoder row.
    """

    latent: Latent
    alpha: float
    scope: Scope = "prompt"
    control: int | None = None
    kind: Literal["steer"] = "steer"
    positions: tuple[int, ...] | None = field(default=None, kw_only=True)
    unit: float | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not math.isfinite(self.alpha) or abs(self.alpha) > MOST_ALPHA:
            raise AuditError(f"The steering strength must be a number from -{MOST_ALPHA} to {MOST_ALPHA}.")
        object.__setattr__(self, "alpha", float(self.alpha))
        if self.unit is not None:
            if not 0 < self.unit < math.inf:
                raise AuditError("The unit of steering must be an activation above zero.")
            object.__setattr__(self, "unit", float(self.unit))
        if self.positions is not None:
            positions = tuple(sorted({int(position) for position in self.positions}))
            if not positions or positions[0] < 0 or self.scope != "prompt":
                raise AuditError("Steering at chosen positions needs one or more positions of the prompt, from 0.")
            object.__setattr__(self, "positions", positions)

    @property
    def layer(self) -> int:
        return self.latent.layer


@dataclass(frozen=True)
class Ablate:
    """h′ = h − z · W_dec[latent], at every position but the outliers, of which the first is always one."""

    latent: Latent
    scope: Scope = "prompt and reply"
    control: int | None = None
    kind: Literal["ablate"] = "ablate"

    @property
    def layer(self) -> int:
        return self.latent.layer


@dataclass(frozen=True)
class Reconstruct:
    """h′ = decode(encode(h)), at every position but the outliers. It measures what the SAE misses."""

    layer: int
    scope: Scope = "prompt"
    kind: Literal["reconstruct"] = "reconstruct"


Rows = Float[np.ndarray, "rank d_model"]


@dataclass(frozen=True)
class Directions:
    """A projection's arrays R, W and c. They are compared and printed by their hash, which is the only field."""

    digest: str

    @classmethod
    def of(cls, read: Rows, write: Rows, centre: Float[np.ndarray, " rank"]) -> Directions:
        arrays = tuple(np.array(array, np.float32, order="C") for array in (read, write, centre))
        directions = cls(hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16])
        vars(directions)["_arrays"] = arrays
        return directions

    @property
    def arrays(self) -> tuple[Rows, Rows, Float[np.ndarray, " rank"]]:
        return vars(self)["_arrays"]

    def first(self, rank: int) -> Directions:
        return self.of(*(array[:rank] for array in self.arrays))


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
    """A standard form, so that equal requests share a cache key: sorted, no α = 0, no repeated ablation."""
    edits = list(edits)
    steering = [edit for edit in edits if isinstance(edit, Steer) and edit.alpha]
    return tuple(sorted([*steering, *{edit for edit in edits if not isinstance(edit, Steer)}], key=repr))


def as_control(edits: Iterable[Edit], seed: int) -> Edits:
    """The same edits, of the same size at the same positions, along random directions."""
    return tuple(edit if isinstance(edit, Reconstruct) else replace(edit, control=seed) for edit in edits)
