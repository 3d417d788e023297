"""Work that pauses after each pass, so that a click never waits for all of it."""

from collections.abc import Generator, Iterator
from typing import TypeVar

T = TypeVar("T")

Steps = Generator[None, None, T]


def finish(steps: Steps[T]) -> T:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value


def as_job(steps: Steps[T]) -> Iterator[T | None]:
    """For the worker, whose result is the last thing yielded."""
    yield (yield from steps)
