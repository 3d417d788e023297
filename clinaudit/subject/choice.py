"""Which profiles this machine can run, and which of them is the default."""

import torch

from clinaudit.errors import AuditError
from clinaudit.latents.loading import expected_bytes
from clinaudit.model.checkpoint import is_downloaded
from clinaudit.model.loading import pick_weight_dtype, read_config
from clinaudit.model.profiles import Profile, bundled_names, read_profile

# The default is the first of these that can be downloaded and fits in memory.
DEFAULTS = ("gemma-2-2b", "smollm2-1.7b")
_DEFAULT_ONLY_ON_A_GPU = ("gemma-2-2b",)


def check_usable(profile: Profile, device: torch.device, dtype: torch.dtype) -> torch.dtype:
    """Refuse a model that is out of reach, unsupported, or too large with its SAEs. Returns its weights' dtype."""
    config = read_config(profile)
    sae_bytes = sum(expected_bytes(source, config.get_text_config().hidden_size) for source in profile.saes)
    return pick_weight_dtype(profile.name, config, device, dtype, sae_bytes)


def default_profile(device: torch.device, dtype: torch.dtype) -> tuple[Profile, tuple[str, ...]]:
    """The default on this machine, and a remark for each better one that was passed over."""
    *preferred, last_resort = (name for name in DEFAULTS if device.type != "cpu" or name not in _DEFAULT_ONLY_ON_A_GPU)
    remarks: list[str] = []
    for name in preferred:
        try:
            check_usable(profile := read_profile(name), device, dtype)
        except AuditError as error:
            remarks.append(f"{name} would be the default, but is not in use. {error}")
        else:
            return profile, tuple(remarks)
    return read_profile(last_resort), tuple(remarks)


def installed_profiles() -> list[str]:
    """The names of the bundled profiles whose model is wholly downloaded. It makes no request."""
    return [name for name in bundled_names() if is_downloaded(read_profile(name))]
