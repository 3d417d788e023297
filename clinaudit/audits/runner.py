"""The one runner for every study: progress, cancelling, saving and resuming.

A study is cut into units, and a unit's rows are saved together or not at all. So a run that is killed loses
only work that it will do again, and doubles nothing.
"""

import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Protocol

import pandas as pd

from clinaudit.audits.store import Store
from clinaudit.model.steps import Steps, as_job

Row = dict[str, Any]

_SAVE_EVERY_SECONDS = (1.0, 60.0)


@dataclass(frozen=True)
class Unit:
    number: int
    steps: Steps[list[Row]]  # at least one row


@dataclass(frozen=True)
class Progress:
    doing: str
    done: int
    total: int | None = None
    seconds_left: float | None = None
    saves: int = 0  # goes up whenever there are new rows to read
    counted: str = "notes"  # what a unit is; without a word for it, progress is a percentage

    def __str__(self) -> str:
        if self.total is None:
            return f"{self.doing}: {self.done:,} rows"
        left = "" if self.seconds_left is None else f", about {timedelta(seconds=round(self.seconds_left))} left"
        amount = f"{self.done:,} of {self.total:,} {self.counted}" if self.counted else f"{self.done / self.total:.0%}"
        return f"{self.doing}: {amount}{left}"


class Study(Protocol):
    doing: str
    counted: str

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

    def units(self, so_far: Callable[[], pd.DataFrame]) -> Iterator[Unit]:
        """`so_far` gives the rows of all earlier units, for a stage that builds on them."""
        ...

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
        return Progress(study.doing, done, len(costs), left, saves, study.counted)

    def save() -> None:
        nonlocal waiting, last_save, saves
        # Emptied first: an interrupt in between then loses these rows, which a resume computes again.
        rows, waiting = waiting, []
        if rows:
            store.append(pd.DataFrame(rows))
        last_save, saves = time.monotonic(), saves + 1

    def so_far() -> pd.DataFrame:
        save()
        return store.rows()

    try:
        yield progress()
        for unit in study.units(so_far) if done < len(costs) else ():
            if unit.number in saved:
                continue
            for rows in as_job(unit.steps):
                if rows is None:
                    yield progress()
                else:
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
