"""Marks the parts of a job that use the model, so that a server can run the rest on another thread."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from clinaudit.scheduler import Steps

# Set by a thread that must not use the device itself. Elsewhere, the steps run where they are.
hand_over: ContextVar[Callable[[Steps[Any]], Steps[Any]]] = ContextVar("hand_over", default=lambda steps: steps)


def on_device[T](steps: Steps[T]) -> Steps[T]:
    return (yield from hand_over.get()(steps))
