"""An SAE as the engine uses it. SAELens does the arithmetic."""

from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from clinaudit.model.engine.apply_edits import Residuals
from clinaudit.model.engine.network import fingerprint

SCALES_FILE = "scales.safetensors"


class SaeDictionary:
    def __init__(self, sae: Any, name: str, scales: Float[Tensor, " latent"] | None = None):
        self.sae = sae.requires_grad_(False).eval()
        self.name = name
        self.fingerprint = fingerprint(sae.parameters())
        # Each latent's largest activation in training, where the SAE came with them.
        self.scales = scales

    @property
    def width(self) -> int:
        return self.sae.cfg.d_sae

    @property
    def normalises_tokens(self) -> bool:
        """Whether the SAE rescales each token's residual before encoding, and scales it back after decoding."""
        return self.sae.cfg.normalize_activations in ("layer_norm", "constant_norm_rescale")

    def encode(self, residuals: Residuals) -> Float[Tensor, "pos latent"]:
        return self.sae.encode(residuals.float())

    def decode(self, activations: Float[Tensor, "pos latent"]) -> Residuals:
        return self.sae.decode(activations)

    def direction(self, index: int | Int[Tensor, " latent"]) -> Float[Tensor, "*latent d_model"]:
        """What one unit of a latent's activation adds to the reconstruction."""
        row = self.sae.W_dec[index]
        if getattr(self.sae.cfg, "rescale_acts_by_decoder_norm", False):
            return row / row.norm(dim=-1, keepdim=True)
        return row

    def gain(self, residuals: Residuals) -> Float[Tensor, "pos 1"]:
        """The factor by which each token's reconstruction is scaled back. It is 1 unless the SAE normalises."""

        def restored(value: float) -> Tensor:
            # SAELens keeps each token's scale from the call that normalises until the call that restores.
            self.sae.run_time_activation_norm_fn_in(residuals.float())
            column = torch.full((len(residuals), 1), value, device=residuals.device)
            return self.sae.run_time_activation_norm_fn_out(column)

        return restored(1.0) - restored(0.0)
