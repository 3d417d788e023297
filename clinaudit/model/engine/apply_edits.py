"""What an edit does to a residual."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.model.edits import Ablate, Edit, Erase, Reconstruct, Steer

Residuals = Float[Tensor, "pos d_model"]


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
    first_position: int,
    edits: Sequence[Edit],
    dictionary: Dictionary | None,
    steering: Mapping[Steer, Float[Tensor, " d_model"]],
) -> Residuals:
    """One layer's edits. Ablations read the residual as it arrives; then comes erasure, and then steering."""
    arriving = residuals.float()
    edited = arriving.clone()
    gain = dictionary.gain(arriving) if dictionary else torch.ones_like(arriving[:, :1])
    rest = slice(1 if first_position == 0 else 0, None)
    if dictionary and any(isinstance(edit, Reconstruct) for edit in edits):
        edited[rest] = dictionary.decode(dictionary.encode(arriving[rest]))
    if dictionary and (ablations := [edit for edit in edits if isinstance(edit, Ablate)]):
        activations = dictionary.encode(arriving[rest])[:, [edit.latent.index for edit in ablations]]
        directions = torch.stack([direction(edit, dictionary) for edit in ablations])
        edited[rest] -= gain[rest] * (activations @ directions)
    for edit in edits:
        if isinstance(edit, Erase):
            edited[rest] -= _erased_part(edited[rest], edit)
    for edit in edits:
        if isinstance(edit, Steer):
            edited += gain * steering[edit]
    return edited.to(residuals.dtype)


def _erased_part(residuals: Residuals, edit: Erase) -> Residuals:
    read, write, centre = map(residuals.new_tensor, edit.directions.arrays)
    if edit.control is not None:
        # A shuffle of the coordinates, with random signs, turns the change and keeps its length.
        rng, width = np.random.default_rng([edit.control, edit.layer]), write.shape[1]
        write = write[:, rng.permutation(width).tolist()] * residuals.new_tensor(rng.choice([-1, 1], width))
    return (residuals @ read.T - centre) @ write
