"""The one runner for every study: progress, cancelling, saving and resuming, here or on other machines.

A study is cut into shards, and a shard's rows are saved together or not at all. So a run that is killed loses
only work that it will do again, and doubles nothing.
"""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Protocol

import pandas as pd

from clinaudit.runs.store import Store
from clinaudit.scheduler import Steps, as_job

Row = dict[str, Any]
Work = Callable[[], Steps[list[Row]]]

_SAVE_EVERY_SECONDS = (1.0, 60.0)


@dataclass(frozen=True)
class Shard:
    """Progress is counted and saved in numbered units. A row belongs to the first unless it names its `unit`."""

    units: Sequence[int]
    work: Work  # at least one row for each unit. It can be pickled, and begun again.


Stage = Iterator[Shard]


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


class Runnable(Protocol):
    doing: str
    counted: str

    def prepare(self) -> Iterator[int]:
        """Read the input, and yield how many rows have been read."""
        ...

    def claim(self, store: Store) -> None:
        """Write the manifest, or confirm that the run in the store is this one."""
        ...

    def tables(self) -> dict[str, pd.DataFrame]:
        """What is saved beside the rows before the first pass."""
        ...

    def costs(self) -> pd.Series[float]:
        """Each unit's share of the work, by its number, in any one measure."""
        ...

    def stages(self, so_far: Callable[[], pd.DataFrame]) -> Iterator[Stage]:
        """A stage's shards are independent. Between stages, `so_far` gives the rows of all the earlier ones."""
        ...

    def compute(self, work: Work) -> Steps[list[Row]]: ...

    def conclude(self, store: Store) -> None: ...


# Gives each shard with its rows, in the stage's own order, and None at every pause in between.
Place = Callable[[Runnable, Stage], Iterator[tuple[Shard, list[Row]] | None]]


def here(study: Runnable, stage: Stage) -> Iterator[tuple[Shard, list[Row]] | None]:
    for shard in stage:
        for rows in as_job(study.compute(shard.work)):
            yield None if rows is None else (shard, rows)


def run(study: Runnable, store: Store, place: Place | None = None) -> Generator[Progress]:
    """Run what is left of a study. Closing the generator cancels it, and saves the finished shards."""
    for read in study.prepare():
        yield Progress("Reading the cohort", read)
    with store.locked():
        study.claim(store)
        if store.outdated:  # a finished run of an earlier release stands as it is
            return
        for name, table in study.tables().items():
            store.write_table(name, table)
        yield from _compute(study, store, place or here)
        store.finish()
        study.conclude(store)


def _compute(study: Runnable, store: Store, place: Place) -> Iterator[Progress]:
    costs = study.costs().to_dict()
    saved = set(store.rows(["unit"])["unit"].unique().tolist())
    cost_done, cost_left = 0.0, sum(cost for unit, cost in costs.items() if unit not in saved)
    began = last_save = time.monotonic()
    saves = 0
    waiting: list[Row] = []

    def progress() -> Progress:
        left = (time.monotonic() - began) * max(cost_left, 0) / cost_done if cost_done else None
        return Progress(
            doing=study.doing, done=len(saved), total=len(costs), seconds_left=left, saves=saves, counted=study.counted
        )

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
        for stage in study.stages(so_far) if len(saved) < len(costs) else ():
            for finished in place(study, (shard for shard in stage if not saved.issuperset(shard.units))):
                if finished:
                    shard, rows = finished
                    # A resumed run may cut its shards elsewhere, so some of a shard's units can be saved already.
                    new = set(shard.units) - saved
                    waiting += [placed for row in rows if (placed := {"unit": shard.units[0], **row})["unit"] in new]
                    saved |= new
                    cost = sum(costs[unit] for unit in new)
                    cost_done, cost_left = cost_done + cost, cost_left - cost
                    # Saves grow rarer as a run goes on, so that a long one does not leave a million files.
                    soonest, latest = _SAVE_EVERY_SECONDS
                    if time.monotonic() - last_save >= min(latest, max(soonest, (last_save - began) / 50)):
                        save()
                yield progress()
    finally:
        save()
    yield progress()
