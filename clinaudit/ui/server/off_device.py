"""Jobs on a thread of their own, so that reading files or waiting for a server does not hold the device's thread."""

import threading
from collections.abc import Generator, Iterator
from concurrent import futures
from contextlib import closing
from functools import partial
from typing import cast

from clinaudit.lab.device import hand_over
from clinaudit.runs.runner import Progress
from clinaudit.scheduler import Job, Priority, Steps, Worker, as_job

_POLL_SECONDS = 0.05


def start[T](worker: Worker, steps: Iterator[T], priority: Priority) -> Job[T]:
    """Start `steps` on a new thread. The parts that are marked `on_device` go to `worker`."""
    job = Job(steps, priority)
    threading.Thread(target=_run, args=(worker, job), name="clinaudit-off-device", daemon=True).start()
    return job


def start_run(worker: Worker, run: Generator[Progress]) -> Job[Progress]:
    """Start a study's run. It reads its cohort on a new thread, and then moves to `worker`."""

    def steps() -> Iterator[Progress]:
        with closing(run):
            for progress in run:
                yield progress
                if progress.total is not None:  # the cohort has been read
                    for later in _relayed(worker.start(run, Priority.COHORT)):
                        yield later or progress

    return start(worker, steps(), Priority.COHORT)


def _run[T](worker: Worker, job: Job[T]) -> None:
    hand_over.set(partial(_handed_over, worker, job.priority))
    try:
        for latest in job.steps:
            job.latest = latest
            job.steps_done += 1
            # Wait for clicks to finish. Python code on this thread would slow each of their torch calls, by the GIL.
            worker.call(lambda: None, min(job.priority, Priority.REQUESTED)).future.result()
            if job.cancelled:
                break
        job.steps = iter(())  # closes a generator that was stopped half way
    except Exception as error:
        job.future.set_exception(error)
    else:
        job.future.set_result(job.latest)


def _handed_over[T](worker: Worker, priority: Priority, steps: Steps[T]) -> Steps[T]:
    job = worker.start(as_job(steps), priority)
    for _ in _relayed(job):
        yield
    return cast(T, job.latest)


def _relayed[T](job: Job[T]) -> Iterator[T | None]:
    """The job's latest value, again and again until it ends. Closing this cancels the job, and waits for it."""
    try:
        while not futures.wait([job.future], _POLL_SECONDS).done:
            yield job.latest
        yield job.future.result()
    finally:
        job.cancel()
        futures.wait([job.future])
