"""Which device and number format to use, and whether a model fits."""

import os
import shutil
from pathlib import Path
from typing import Literal

import psutil
import torch

from clinaudit.errors import AuditError

Precision = Literal["fast", "exact"]

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
# Activations and KV caches take about a fifth as much again as the weights.
_WORKING_ROOM = 1.2
_NOTE_CACHE_IN_SHARED_MEMORY = 768 * 2**20


def pick_device() -> torch.device:
    """The device that CLINAUDIT_DEVICE names, or else the first of CUDA, MPS and the CPU that works."""
    if asked := os.environ.get("CLINAUDIT_DEVICE"):
        try:
            return torch.empty(0, device=asked).device
        except RuntimeError, AssertionError:
            advice = (asked.startswith("cuda") and _cuda_problem()) or "Use cpu, cuda or mps."
            raise AuditError(f"CLINAUDIT_DEVICE={asked} is no device here. {advice}") from None
    if _cuda_problem() is None:
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def device_remarks(device: torch.device) -> tuple[str, ...]:
    """Why an NVIDIA card is idle, unless there is none or the user chose to leave it so."""
    chosen = os.environ.get("CLINAUDIT_DEVICE") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if device.type == "cuda" or chosen or not shutil.which("nvidia-smi"):  # nvidia-smi comes with the driver
        return ()
    return (f"This machine has NVIDIA's driver, but the model runs on the {device.type.upper()}. {_cuda_problem()}",)


def _cuda_problem() -> str | None:
    """Why CUDA cannot be used and what to do about it, or None where it works."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA. Install a CUDA build, as pytorch.org describes."
    if not torch.cuda.is_available():
        return (
            f"torch {torch.__version__} needs a card and a driver for CUDA {torch.version.cuda}, and found none. "
            "Update the driver, or install a torch for the CUDA version that `nvidia-smi` shows."
        )
    try:
        # A card that is too old for this build counts as available, and fails at its first kernel.
        torch.ones(1, device="cuda").item()
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        return f"The card is full, busy or too old for torch {torch.__version__} ({cause})."
    return None


def pick_dtype(device: torch.device, precision: Precision) -> torch.dtype:
    """The dtype to compute in: bfloat16 where the hardware has it, since emulating it is slower than float32.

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
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    free = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(free, int(limit)) if limit.isdecimal() else free


def note_cache_bytes(device: torch.device) -> int:
    """Room for cached notes: a quarter of what the weights leave free on a card, and little where memory is shared."""
    return free_bytes(device) // 4 if device.type == "cuda" else _NOTE_CACHE_IN_SHARED_MEMORY


def bytes_needed(weight_bytes: int, sae_bytes: int = 0) -> float:
    return weight_bytes * _WORKING_ROOM + sae_bytes


def require_memory(name: str, weight_bytes: int, device: torch.device, sae_bytes: int = 0) -> None:
    needed, free = bytes_needed(weight_bytes, sae_bytes), free_bytes(device)
    if needed > free:
        raise AuditError(
            f"{name} needs about {needed / 1e9:.1f} GB on the {device.type.upper()}, and {free / 1e9:.1f} GB is free. "
            "Close other programs, use --precision fast, or pick a smaller model with --model."
        )
