"""A profile's model and tokenizer, from safetensors alone and with no remote code."""

import os
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from transformers import (
    CONFIG_MAPPING,
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PretrainedConfig,
)
from transformers.utils import logging

from clinaudit.errors import AuditError
from clinaudit.model import hardware
from clinaudit.model.checkpoint import model_folder, whole_model_folder
from clinaudit.model.engine.graphs import CapturedNetwork
from clinaudit.model.engine.memory import is_out_of_memory
from clinaudit.model.engine.network import Float32Network, Network
from clinaudit.model.engine.parity import require_parity
from clinaudit.model.families import FAMILIES
from clinaudit.model.hub import Progress, silent
from clinaudit.model.profiles import Profile


def read_config(profile: Profile) -> Any:
    """The model's transformers config. A model that is out of reach or unsupported is refused."""
    folder = model_folder(profile)
    if not (folder / "config.json").is_file():
        raise AuditError(f"{profile.model} holds no config.json. Give the folder of a transformers model.")
    try:
        family = PretrainedConfig.get_config_dict(folder)[0]["model_type"]
        is_causal_lm = family in CONFIG_MAPPING and CONFIG_MAPPING[family] in MODEL_FOR_CAUSAL_LM_MAPPING
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False) if is_causal_lm else None
    except (OSError, ValueError, TypeError, KeyError, AttributeError, StrictDataclassError) as error:
        raise AuditError(f"The config.json of {profile.model} is damaged. Download it again.") from error
    if config is None:
        raise AuditError(f"{profile.model} is a {family} model. The engine runs {', '.join(FAMILIES)}.")
    if getattr(config, "quantization_config", None):
        raise AuditError(f"{profile.model} is quantised. Use the model's 16-bit or 32-bit weights.")
    return config


def pick_weight_dtype(name: str, config: Any, device: torch.device, dtype: torch.dtype, sae_bytes: int) -> torch.dtype:
    """The dtype to hold the weights in, for computing in `dtype`. A model that does not fit is refused.

    Where float32 is too large for a CPU, a bfloat16 checkpoint stays as it is and is widened one block at a time.
    """
    with torch.device("meta"):
        parameters = AutoModelForCausalLM.from_config(config, trust_remote_code=False).num_parameters()
    fits = hardware.bytes_needed(parameters * dtype.itemsize, sae_bytes) <= hardware.free_bytes(device)
    if not fits and device.type == "cpu" and config.dtype == torch.bfloat16:
        dtype = torch.bfloat16
    hardware.require_memory(name, parameters * dtype.itemsize, device, sae_bytes)
    return dtype


def load_model(
    profile: Profile, device: torch.device, dtype: torch.dtype, progress: Progress = silent
) -> tuple[Any, Any]:
    """The model, with weights in `dtype`, and its tokenizer. A model that the engine gets wrong is refused."""
    folder = whole_model_folder(profile, progress)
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
        if is_out_of_memory(error):
            raise
        cause = str(error).partition("\n")[0]
        raise AuditError(f"{profile.model} could not be loaded. Check or download its files again: {cause}") from error
    # transformers fills missing weights with random numbers, and the audit would be of those.
    if report["missing_keys"]:
        raise AuditError(f"{profile.model} lacks {len(report['missing_keys'])} of its weights. Download it again.")
    require_parity(model, profile.model)
    return model, tokenizer


def network_of(model: Any, dtype: torch.dtype) -> Network:
    """The network that computes `model` in `dtype`. CUDA graphs are not the default, since no GPU has run them."""
    graphs = os.environ.get("CLINAUDIT_GRAPHS", "").strip().lower()
    if graphs not in ("", "capture", "compile"):
        raise AuditError("CLINAUDIT_GRAPHS must be capture, compile or empty.")
    if model.dtype != dtype:
        return Float32Network(model)
    return CapturedNetwork(model, compiled=graphs == "compile") if graphs else Network(model)
