"""Running out of memory, which each of torch's devices reports in its own way."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from clinaudit.errors import AuditError
from clinaudit.model.engine.network import Network
from clinaudit.scheduler import Steps

_LEAST_BATCH_TOKENS = 96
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


def halving[R](work: Callable[[], Steps[R]], network: Network, lock: AbstractContextManager[Any]) -> Steps[R]:
    """Do `work`, and begin it again with half the batch whenever memory runs out.

    The batch is smaller only during this work's own steps. `lock` is the one that guards the network.
    """
    steps, halved = work(), None
    while True:
        try:
            with nullcontext() if halved is None else _smaller_batch(network, lock, halved):
                next(steps)
        except StopIteration as end:
            return end.value
        except OutOfMemory:
            tokens = halved or network.batch_tokens
            if tokens <= _LEAST_BATCH_TOKENS:
                raise
            steps, halved = work(), tokens // 2
        else:
            yield


@contextmanager
def _smaller_batch(network: Network, lock: AbstractContextManager[Any], tokens: int) -> Iterator[None]:
    with lock:
        usual, network.batch_tokens = network.batch_tokens, tokens
        try:
            yield
        finally:
            network.batch_tokens = usual
