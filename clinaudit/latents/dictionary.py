"""SAEs, loaded and run by SAELens, and checked against the model that they are for."""

import re
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from jaxtyping import Float, Int
from sae_lens import SAE, JumpReLUSAE, JumpReLUSAEConfig
from sae_lens.loading.pretrained_saes_directory import get_pretrained_saes_directory
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from clinaudit.errors import AuditError
from clinaudit.model.engine.apply_edits import Residuals
from clinaudit.model.engine.network import Network, fingerprint
from clinaudit.model.hub import Progress, fetch, silent
from clinaudit.model.profiles import SaeSource

SCALES_FILE = "scales.safetensors"

_SAELENS_FILES = ("sae_weights.safetensors", "cfg.json")
# SAELens's other loaders call torch.load, or are for transcoders.
_LOADERS_WITHOUT_PICKLES = (None, "sae_lens", "gemma_2", "llama_scope", "llama_scope_r1_distill", "sparsify")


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
        return self.sae.cfg.normalize_activations in ("layer_norm", "constant_norm_rescale")

    def encode(self, residuals: Residuals) -> Float[Tensor, "pos latent"]:
        return self.sae.encode(residuals.float())

    def decode(self, activations: Float[Tensor, "pos latent"]) -> Residuals:
        return self.sae.decode(activations)

    def direction(self, index: int | Int[Tensor, " latent"]) -> Float[Tensor, "*latent d_model"]:
        row = self.sae.W_dec[index]
        return (
            row / row.norm(dim=-1, keepdim=True)
            if getattr(self.sae.cfg, "rescale_acts_by_decoder_norm", False)
            else row
        )

    def gain(self, residuals: Residuals) -> Float[Tensor, "pos 1"]:
        def restored(value: float) -> Tensor:
            # SAELens keeps each token's scale from the call that normalises until the call that restores.
            self.sae.run_time_activation_norm_fn_in(residuals.float())
            column = torch.full((len(residuals), 1), value, device=residuals.device)
            return self.sae.run_time_activation_norm_fn_out(column)

        return restored(1.0) - restored(0.0)


def load_dictionary(source: SaeSource, network: Network, progress: Progress = silent) -> SaeDictionary:
    if source.release:
        dictionary = _from_release(source)
    else:
        path = _local_path(source, progress)
        name = f"{source.repo}/{source.path}" if source.repo else path.name
        try:
            sae = _from_gemma_scope(path) if path.suffix == ".npz" else SAE.load_from_disk(path, dtype="float32")
        except (OSError, ValueError, KeyError, RuntimeError, BadZipFile, SafetensorError) as error:
            raise AuditError(
                f"The SAE {name} could not be read ({type(error).__name__}). It must be a Gemma Scope .npz, or a "
                "SAELens folder with cfg.json and sae_weights.safetensors. Pickles are never loaded."
            ) from error
        scales = load_file(path / SCALES_FILE)["largest"].float() if (path / SCALES_FILE).exists() else None
        dictionary = SaeDictionary(sae, name, scales)
    _check_place(dictionary, source.layer, network)
    dictionary.sae.to(network.device)
    return dictionary


def _local_path(source: SaeSource, progress: Progress) -> Path:
    path = str(source.path)
    if source.repo:
        files = [path] if path.endswith(".npz") else [(Path(path) / name).as_posix() for name in _SAELENS_FILES]
        return fetch(source.repo, source.revision, files, progress) / path
    if not Path(path).exists():
        raise AuditError(f"There is no SAE at {path}. Correct its path in the profile.")
    return Path(path)


def _from_gemma_scope(path: Path) -> Any:
    with np.load(path, allow_pickle=False) as arrays:
        weights = {name: torch.from_numpy(arrays[name]).float() for name in arrays}
    d_in, d_sae = weights["W_enc"].shape
    sae = JumpReLUSAE(JumpReLUSAEConfig(d_in=d_in, d_sae=d_sae, apply_b_dec_to_input=False))
    sae.load_state_dict(weights)
    # The file holds no layer, but Gemma Scope's folders do.
    if layer := re.search(r"layer_(\d+)/width_", path.as_posix()):
        sae.cfg.metadata.hook_name = f"blocks.{layer[1]}.hook_resid_post"
    return sae


def _from_release(source: SaeSource) -> SaeDictionary:
    name = f"{source.release}/{source.id}"
    release = get_pretrained_saes_directory().get(source.release)
    if release is None or source.id not in release.saes_map:
        raise AuditError(f"SAELens's directory has no {name}. Check the release and id, or give repo and path.")
    if release.conversion_func not in _LOADERS_WITHOUT_PICKLES:
        raise AuditError(f"{name} may be a pickle, which is never loaded. Convert it with SAELens's save_model.")
    try:
        return SaeDictionary(SAE.from_pretrained(source.release, source.id, dtype="float32"), name)
    except OSError as error:
        raise AuditError(f"The SAE {name} could not be downloaded. Check the connection and try again.") from error


def _check_place(dictionary: SaeDictionary, layer: int, network: Network) -> None:
    config = dictionary.sae.cfg
    misfit = f"The SAE {dictionary.name} does not fit this model"
    if config.d_in != network.d_model:
        raise AuditError(
            f"{misfit}: it reads {config.d_in} dimensions, and the model has {network.d_model}. "
            "Use an SAE that was trained on this model."
        )
    if layer >= network.n_layers:
        raise AuditError(f"{misfit}: there is no layer {layer}. Use a layer below {network.n_layers}.")
    same_place = [f"blocks.{layer}.{hook}" for hook in ("hook_resid_post", "hook_out")]
    same_place += [f"blocks.{layer + 1}.{hook}" for hook in ("hook_resid_pre", "hook_in")]
    if (hook := config.metadata.hook_name) and hook not in [*same_place, f"model.layers.{layer}"]:
        raise AuditError(
            f"{misfit}: it was trained on {hook}, and the profile puts it on {same_place[0]}. "
            "Correct the layer in the profile, or use an SAE of the residual stream."
        )
