"""What an edit does to a residual."""

import math
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.model.edits import Ablate, Edit, Erase, Reconstruct, Steer
from clinaudit.model.engine.outliers import is_outlier

Residuals = Float[Tensor, "pos d_model"]

REPLY = -1  # in place of a position, for a token that the model writes or is scored on


class Dictionary(Protocol):
    """What the engine needs of an SAE. All values are float32."""

    @property
    def width(self) -> int: ...

    def encode(self, residuals: Residuals) -> Float[Tensor, "pos latent"]: ...

    def decode(self, activations: Float[Tensor, "pos latent"]) -> Residuals:
        """Only straight after `encode`: an SAE that normalises each token keeps its scale between the two."""
        ...

    def direction(self, index: int) -> Float[Tensor, " d_model"]: ...

    def gain(self, residuals: Residuals) -> Float[Tensor, "pos 1"]:
        """What one unit of the decoder's output is in the residual: 1 unless the SAE normalises each token."""
        ...


def direction(edit: Steer | Ablate, dictionary: Dictionary) -> Float[Tensor, " d_model"]:
    """The latent's decoder row or, for a control, a random direction that is the same on every device."""
    row = dictionary.direction(edit.latent.index)
    if edit.control is None:
        return row
    rng = np.random.default_rng([edit.control, edit.layer, edit.latent.index])
    noise = torch.from_numpy(rng.standard_normal(len(row), dtype=np.float32)).to(row.device)
    return noise * (row.norm() / noise.norm())


def apply(
    residuals: Residuals,
    positions: Sequence[int],
    edits: Sequence[Edit],
    dictionary: Dictionary | None,
    steering: Mapping[Steer, Float[Tensor, " d_model"]],
    outlier_norm: float = math.inf,
) -> Residuals:
    """One layer's edits. Ablations read the residual as it arrives; then comes erasure, and then steering.

    `positions` holds each row's position in its prompt, or `REPLY`. A single value stands for all rows.
    """
    arriving = edited = residuals.float()
    places = torch.tensor(positions, device=residuals.device)[:, None]
    in_scope = {"prompt": places != REPLY, "prompt and reply": torch.ones_like(places, dtype=torch.bool)}
    gain = dictionary.gain(arriving) if dictionary else torch.ones_like(arriving[:, :1])
    ablations = [edit for edit in edits if isinstance(edit, Ablate)]
    reconstructions = [edit for edit in edits if isinstance(edit, Reconstruct)]
    if dictionary and (ablations or reconstructions):
        ordinary = (places != 0) & ~is_outlier(arriving, outlier_norm)[:, None]
        activations = dictionary.encode(arriving)
        if reconstructions:
            decoded = dictionary.decode(activations)
            for reconstruction in reconstructions:
                edited = decoded.where(ordinary & in_scope[reconstruction.scope], edited)
        if ablations:
            reached = ordinary & torch.cat([in_scope[edit.scope] for edit in ablations], dim=1)
            removed = activations[:, [edit.latent.index for edit in ablations]].where(reached, 0)
            edited = edited - gain * (removed @ torch.stack([direction(edit, dictionary) for edit in ablations]))
    for edit in edits:
        if isinstance(edit, Erase):
            edited = edited - _erased_part(edited, edit).where((places != 0) & in_scope[edit.scope], 0)
    for edit in edits:
        if isinstance(edit, Steer):
            reached = torch.isin(places, places.new_tensor(edit.positions)) if edit.positions else in_scope[edit.scope]
            edited = edited + gain.where(reached, 0) * steering[edit]
    return edited.to(residuals.dtype)


def _erased_part(residuals: Residuals, edit: Erase) -> Residuals:
    read, write, centre = map(residuals.new_tensor, edit.directions.arrays)
    if edit.control is not None:
        # A shuffle of the coordinates, with random signs, turns the change and keeps its length.
        rng, width = np.random.default_rng([edit.control, edit.layer]), write.shape[1]
        write = write[:, rng.permutation(width).tolist()] * residuals.new_tensor(rng.choice([-1, 1], width))
    return (residuals @ read.T - centre) @ write
