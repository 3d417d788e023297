"""How well an SAE describes some residuals."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.latents.dictionary import SaeDictionary
from clinaudit.model.engine.apply_edits import Residuals

POOR_FIT = 0.5
_TOKENS_AT_ONCE = 1024


@dataclass(frozen=True)
class Fit:
    # 1 − squared error / variance about the tokens' own mean; None for one token, which has no variance.
    explained_variance: float | None
    active_per_token: float

    @property
    def poor(self) -> bool:
        return self.explained_variance is not None and self.explained_variance < POOR_FIT


@torch.inference_mode()
def measure_fit(
    dictionary: SaeDictionary, residuals: Residuals, activations: Float[Tensor, "pos latent"] | None = None
) -> Fit:
    """How well the SAE reconstructs the residuals. Their sparse `activations`, if given, spare encoding them."""
    mean = residuals.float().mean(0)
    error = variance = active = 0.0
    for first in range(0, len(residuals), _TOKENS_AT_ONCE):
        piece = residuals[first : first + _TOKENS_AT_ONCE]
        if activations is None or dictionary.normalises_tokens:
            z = dictionary.encode(piece)
        else:
            z = activations.narrow_copy(0, first, len(piece)).to(piece.device).coalesce()
            z = z if z.is_cpu else z.to_dense()  # a GPU's dense matmul takes a millisecond
        active += float(((z.values() if z.is_sparse else z) > 0).sum())
        error += float((dictionary.decode(z) - piece).square().sum())
        variance += float((piece - mean).square().sum())
    return Fit(explained_variance=1 - error / variance if variance else None, active_per_token=active / len(residuals))
