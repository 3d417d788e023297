"""A profile's model and tokenizer, from safetensors alone and with no remote code."""

import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PretrainedConfig
from transformers.utils import logging

from clinaudit.errors import AuditError
from clinaudit.model.engine.graphs import CapturedNetwork
from clinaudit.model.engine.network import FAMILIES, Network
from clinaudit.model.hardware import require_memory
from clinaudit.model.hub import Progress, fetch, silent
from clinaudit.model.profiles import Profile

_SETTINGS = ("config.json", "generation_config.json")
# The first pattern must match for a cached copy to count as whole.
_WEIGHTS = (
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
)


def network_of(model: Any) -> Network:
    """Graphs are not the default, since no GPU has run them yet."""
    graphs = os.environ.get("CLINAUDIT_GRAPHS", "").strip().lower()
    if graphs not in ("", "capture", "compile"):
        raise AuditError("CLINAUDIT_GRAPHS must be capture, compile or empty.")
    return CapturedNetwork(model, compiled=graphs == "compile") if graphs else Network(model)


def model_folder(profile: Profile, files: tuple[str, ...] = _SETTINGS, progress: Progress = silent) -> Path:
    if Path(profile.model).is_absolute():
        return Path(profile.model)
    return fetch(profile.model, profile.revision, files, progress)


def check_usable(profile: Profile, device: torch.device, dtype: torch.dtype) -> None:
    """Refuse a model that is out of reach, unsupported or too large."""
    folder = model_folder(profile)
    if not (folder / "config.json").is_file():
        raise AuditError(f"{profile.model} holds no config.json. Give the folder of a transformers model.")
    try:
        family = PretrainedConfig.get_config_dict(folder)[0].get("model_type")
    except OSError:
        raise AuditError(f"The config.json of {profile.model} is damaged. Download it again.") from None
    if family not in FAMILIES:
        raise AuditError(f"{profile.model} is a {family} model. The engine runs {', '.join(FAMILIES)}.")
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if getattr(config, "quantization_config", None):
        raise AuditError(f"{profile.model} is quantised. Use the model's 16-bit or 32-bit weights.")
    with torch.device("meta"):
        parameters = AutoModelForCausalLM.from_config(config).num_parameters()
    require_memory(profile.name, parameters * dtype.itemsize, device)


def load_model(
    profile: Profile, device: torch.device, dtype: torch.dtype, progress: Progress = silent
) -> tuple[Any, Any]:
    check_usable(profile, device, dtype)
    folder = model_folder(profile, _WEIGHTS, progress)
    if not any(folder.glob(_WEIGHTS[0])):
        raise AuditError(f"{profile.model} has no safetensors weights, and pickles are never loaded. Convert them.")
    progress(f"Loading {profile.name}", None)
    logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        model, report = AutoModelForCausalLM.from_pretrained(
            folder,
            dtype=dtype,
            device_map=device,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise AuditError(f"{profile.model} could not be loaded. Check or download its files again: {cause}") from error
    # transformers fills missing weights with random numbers, and the audit would be of those.
    if report["missing_keys"]:
        raise AuditError(f"{profile.model} lacks {len(report['missing_keys'])} of its weights. Download it again.")
    return model, tokenizer
