"""Reading an SAE from disk or the hub, never from a pickle, and checking that it is for this model and layer."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from sae_lens import SAE, JumpReLUSAE, JumpReLUSAEConfig
from sae_lens.loading.pretrained_saes_directory import get_pretrained_saes_directory
from safetensors import SafetensorError
from safetensors.torch import load_file

from clinaudit.errors import AuditError
from clinaudit.latents.dictionary import SCALES_FILE, SaeDictionary
from clinaudit.model.engine.memory import is_out_of_memory
from clinaudit.model.engine.network import Network
from clinaudit.model.hub import Progress, fetch, silent
from clinaudit.model.profiles import SaeSource

_SAELENS_FILES = ("sae_weights.safetensors", "cfg.json")
_GEMMA_SCOPE_SUFFIXES = (".npz", ".safetensors")  # of Gemma Scope and of Gemma Scope 2
# SAELens's loaders, by what they read. The rest call torch.load, or are newer than this list.
_SAFE_LOADERS = (None, "sae_lens", "gemma_2", "gemma_3", "llama_scope", "llama_scope_r1_distill", "sparsify")
_OTHER_KINDS_OF_MODEL = ("transcoder", "temporal", "befond")
# Latents for each dimension of the residual stream, where an SAE's width is unknown until it is downloaded.
_USUAL_EXPANSION = 8


def load_dictionary(source: SaeSource, network: Network, progress: Progress = silent) -> SaeDictionary:
    dictionary = _from_release(source, progress) if source.release else _from_files(source, progress)
    _check_place(dictionary, source.layer, network)
    dictionary.sae.to(network.device)
    return dictionary


def expected_bytes(source: SaeSource, d_model: int) -> int:
    """About how much memory the SAE will take, without downloading it."""
    bytes_per_latent = 2 * d_model * torch.float32.itemsize
    if source.path and not source.repo:
        path = Path(source.path)
        if path.is_file():
            return path.stat().st_size
        with suppress(OSError, ValueError, KeyError, TypeError):  # loading it says what is wrong
            return int(json.loads((path / "cfg.json").read_bytes())["d_sae"]) * bytes_per_latent
    if width := re.search(r"width_(\d+)([km])", source.path or source.id or ""):
        return int(width[1]) * {"k": 2**10, "m": 2**20}[width[2]] * bytes_per_latent
    return _USUAL_EXPANSION * d_model * bytes_per_latent


def _from_files(source: SaeSource, progress: Progress) -> SaeDictionary:
    path = _local_path(source, progress)
    name = f"{source.repo}/{source.path}" if source.repo else path.name
    try:
        if path.suffix in _GEMMA_SCOPE_SUFFIXES:
            return SaeDictionary(_read_gemma_scope(path), name)
        scales = load_file(path / SCALES_FILE)["largest"].float() if (path / SCALES_FILE).exists() else None
        return SaeDictionary(SAE.load_from_disk(path, dtype="float32"), name, scales)
    except (OSError, ValueError, KeyError, RuntimeError, BadZipFile, SafetensorError) as error:
        if is_out_of_memory(error):
            raise
        raise AuditError(
            f"The SAE {name} could not be read ({type(error).__name__}). It must be Gemma Scope's params.npz or "
            "params.safetensors, or a SAELens folder with cfg.json and sae_weights.safetensors. "
            "Pickles are never loaded."
        ) from error


def _local_path(source: SaeSource, progress: Progress) -> Path:
    path = Path(str(source.path))
    if source.repo:
        files = [path] if path.suffix in _GEMMA_SCOPE_SUFFIXES else [path / name for name in _SAELENS_FILES]
        return fetch(source.repo, source.revision, [file.as_posix() for file in files], progress) / path
    if not path.exists():
        raise AuditError(f"There is no SAE at {path}. Correct its path in the profile.")
    return path


def _read_gemma_scope(path: Path) -> Any:
    if path.suffix == ".npz":
        with np.load(path, allow_pickle=False) as arrays:
            weights = {name: torch.from_numpy(arrays[name]) for name in arrays}
    else:
        weights = {name.replace("w_", "W_"): tensor for name, tensor in load_file(path).items()}
    d_in, d_sae = weights["W_enc"].shape
    sae = JumpReLUSAE(JumpReLUSAEConfig(d_in=d_in, d_sae=d_sae, apply_b_dec_to_input=False))
    sae.load_state_dict(weights)
    # The file does not say where the SAE was trained, but its folders do: layer_12/width_16k/... in Gemma Scope,
    # and resid_post/layer_12_width_16k_... in Gemma Scope 2.
    if place := re.search(r"(?:(mlp_out|attn_out|transcoder)(?:_all)?/)?layer_(\d+)[/_]width_", path.as_posix()):
        sae.cfg.metadata.hook_name = f"blocks.{place[2]}.hook_{place[1] or 'resid_post'}"
    return sae


def _from_release(source: SaeSource, progress: Progress) -> SaeDictionary:
    name = f"{source.release}/{source.id}"
    release = get_pretrained_saes_directory().get(source.release)
    if release is None or source.id not in release.saes_map:
        raise AuditError(f"SAELens's directory has no {name}. Check the release and id, or give repo and path.")
    loader, folder = release.conversion_func, release.saes_map[source.id]
    if any(kind in f"{loader} {folder}" for kind in _OTHER_KINDS_OF_MODEL) or folder.startswith("clt/"):
        raise AuditError(f"{name} is not a plain SAE of the residual stream, so its latents cannot be edited here.")
    if loader not in _SAFE_LOADERS:
        raise AuditError(f"{name} comes as a pickle, which is never loaded. Convert it with SAELens's save_model.")
    if loader == "gemma_3":
        # SAELens's own loader asks the hub for the shapes each time, so it fails offline even with the file cached.
        in_repo = SaeSource(layer=source.layer, repo=release.repo_id, path=f"{folder}/params.safetensors")
        return _from_files(in_repo, progress)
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
