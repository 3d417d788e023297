"""How well an SAE describes some residuals."""

from dataclasses import dataclass

import torch

from clinaudit.model.editing import Dictionary, Residuals

POOR_FIT = 0.5


@dataclass(frozen=True)
class Fit:
    # 1 − squared error / variance about the tokens' own mean; None for one token, which has no variance.
    explained_variance: float | None
    active_per_token: float

    @property
    def poor(self) -> bool:
        return self.explained_variance is not None and self.explained_variance < POOR_FIT


@torch.inference_mode()
def measure_fit(dictionary: Dictionary, residuals: Residuals) -> Fit:
    mean = residuals.float().mean(0)
    error = variance = active = 0.0
    for piece in residuals.split(1024):
        activations = dictionary.encode(piece)
        active += float((activations > 0).sum())
        error += float((dictionary.decode(activations) - piece).square().sum())
        variance += float((piece - mean).square().sum())
    return Fit(1 - error / variance if variance else None, active / len(residuals))
