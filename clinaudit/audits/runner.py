"""The one runner for every study: progress, cancelling, saving and resuming.

A study is cut into units, and a unit's rows are saved together or not at all. So a run that is killed loses
only work that it will do again, and doubles nothing.
"""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Protocol

import pandas as pd

from clinaudit.audits.store import Store

Row = dict[str, Any]

_SAVE_EVERY_SECONDS = (1.0, 60.0)


@dataclass(frozen=True)
class Unit:
    number: int
    # Lazy. It yields after each pass, so that a click never waits for a whole unit.
    steps: Iterator[list[Row]]


@dataclass(frozen=True)
class Progress:
    doing: str
    done: int
    total: int | None = None
    seconds_left: float | None = None
    saves: int = 0  # goes up whenever there are new rows to read

    def __str__(self) -> str:
        if self.total is None:
            return f"{self.doing}: {self.done:,} rows"
        left = "" if self.seconds_left is None else f", about {timedelta(seconds=round(self.seconds_left))} left"
        return f"{self.doing}: {self.done:,} of {self.total:,} notes{left}"


class Study(Protocol):
    def prepare(self) -> Iterator[int]:
        """Read the input, and yield how many rows have been read."""
        ...

    def manifest(self) -> dict[str, Any]: ...

    def tables(self) -> dict[str, pd.DataFrame]:
        """What is saved beside the rows before the first pass."""
        ...

    def costs(self) -> "pd.Series[float]":
        """Each unit's share of the work, by its number, in any one measure."""
        ...

    def units(self) -> Iterator[Unit]: ...

    def conclude(self, store: Store) -> None: ...


def run(study: Study, store: Store) -> Generator[Progress, None, None]:
    """Run what is left of a study. Closing the generator cancels it, and saves the finished units."""
    for read in study.prepare():
        yield Progress("Reading the cohort", read)
    with store.locked():
        store.claim(study.manifest())
        for name, table in study.tables().items():
            store.write_table(name, table)
        yield from _compute(study, store)
        store.finish()
        study.conclude(store)


def _compute(study: Study, store: Store) -> Iterator[Progress]:
    costs = study.costs()
    saved = set(store.rows(["unit"])["unit"].unique().tolist())
    done, cost_done, cost_left = len(saved), 0.0, float(costs.drop(list(saved)).sum())
    began = last_save = time.monotonic()
    saves = 0
    waiting: list[Row] = []

    def progress() -> Progress:
        left = (time.monotonic() - began) * cost_left / cost_done if cost_done else None
        return Progress("Auditing", done, len(costs), left, saves)

    def save() -> None:
        nonlocal waiting, last_save, saves
        # Emptied first: an interrupt in between then loses these rows, which a resume computes again.
        rows, waiting = waiting, []
        if rows:
            store.append(pd.DataFrame(rows))
        last_save, saves = time.monotonic(), saves + 1

    try:
        yield progress()
        for unit in study.units() if done < len(costs) else ():
            if unit.number in saved:
                continue
            rows: list[Row] = []
            for step in unit.steps:
                rows += step
                yield progress()
            waiting += [{"unit": unit.number, **row} for row in rows]
            cost = float(costs[unit.number])
            done, cost_done, cost_left = done + 1, cost_done + cost, cost_left - cost
            # Saves grow rarer as a run goes on, so that a long one does not leave a million files.
            soonest, latest = _SAVE_EVERY_SECONDS
            if time.monotonic() - last_save >= min(latest, max(soonest, (last_save - began) / 50)):
                save()
    finally:
        save()
    yield progress()
