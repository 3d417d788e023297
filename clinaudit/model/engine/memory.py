"""Running out of memory, which each of torch's devices reports in its own way."""

import re

import torch

from clinaudit.errors import AuditError

# MPS, the CPU's allocator and CUDA's libraries raise a plain RuntimeError.
_MESSAGES = re.compile(
    r"out of memory|invalid buffer size|can(no|')t allocate memory|not enough memory|ALLOC_FAILED", re.IGNORECASE
)


class OutOfMemory(AuditError):
    """A pass did not fit on the device. The engine is still usable, so a study may skip the note and go on."""


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return isinstance(error, RuntimeError) and _MESSAGES.search(str(error)) is not None
