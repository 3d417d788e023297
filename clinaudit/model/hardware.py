"""Which device and number format to use, and whether a model fits."""

import os
from pathlib import Path
from typing import Literal

import psutil
import torch

from clinaudit.errors import AuditError

Precision = Literal["fast", "exact"]

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def pick_device() -> torch.device:
    if asked := os.environ.get("CLINAUDIT_DEVICE"):
        try:
            return torch.empty(0, device=asked).device
        except (RuntimeError, AssertionError):
            raise AuditError(f"CLINAUDIT_DEVICE={asked} is no device here. Use cpu, cuda or mps.") from None
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def pick_dtype(device: torch.device, precision: Precision) -> torch.dtype:
    """bfloat16 where the hardware has it, since emulating it is slower than float32.

    float16 is never chosen: first-token residuals come close to its largest value, and Gemma-2 overflows it.
    """
    if precision not in ("fast", "exact"):
        raise AuditError("The precision must be fast or exact.")
    if precision == "exact":
        return torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    elif device.type == "mps":
        native = torch.backends.mps.is_macos_or_newer(14, 0)
    else:
        features = torch.cpu.get_capabilities()
        native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "sve_bf16"))
    return torch.bfloat16 if native else torch.float32


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        return torch.mps.recommended_max_memory()
    free = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(free, int(limit)) if limit.isdecimal() else free


def require_memory(name: str, weight_bytes: int, device: torch.device) -> None:
    needed, free = weight_bytes * 1.2, free_bytes(device)
    if needed > free:
        raise AuditError(
            f"{name} needs about {needed / 1e9:.1f} GB on the {device.type}, and {free / 1e9:.1f} GB is free. "
            "Close other programs, use --precision fast, or pick a smaller model with --model."
        )
