"""A session's background work. Each named slot holds one job, and a new request for a slot cancels the old one."""

from collections.abc import Callable, Hashable, Iterator
from concurrent import futures
from typing import Any, cast

import streamlit as st

from clinaudit.scheduler import Job, Priority, Steps, as_job
from clinaudit.ui.server import off_device
from clinaudit.ui.server.redraws import redraw_on_change
from clinaudit.ui.server.service import service

_SECONDS_BEFORE_SPINNER = 0.1


class Jobs:
    """A job's `key` holds all that its result depends on.

    A job runs on the device's thread. With `own_thread`, only the parts that are marked `on_device` do.
    """

    def __init__(self) -> None:
        self._slots: dict[str, tuple[Hashable, Job[Any]]] = {}

    def find(self, slot: str, key: Hashable) -> Job[Any] | None:
        """The slot's job if it is for `key`. A job for anything else is out of date, and is dropped."""
        held_key, job = self._slots.get(slot, (None, None))
        if held_key != key:
            self.drop(slot)
            return None
        return job

    def start[T](
        self, slot: str, key: Hashable, steps: Iterator[T], priority: Priority, own_thread: bool = False
    ) -> Job[T]:
        self.drop(slot)
        worker = service().worker
        job = off_device.start(worker, steps, priority) if own_thread else worker.start(steps, priority)
        self._slots[slot] = (key, job)
        return job

    def ensure[T](
        self, slot: str, key: Hashable, function: Callable[[], T], priority: Priority, own_thread: bool = False
    ) -> Job[T]:
        """The job that calls `function` for this key, started now if there is none."""
        return self.find(slot, key) or self.start(slot, key, (function() for _ in range(1)), priority, own_thread)

    def wait[T](
        self,
        slot: str,
        key: Hashable,
        function: Callable[[], T],
        doing: str = "Running the model",
        own_thread: bool = False,
    ) -> T:
        """The result of `function`. The page waits for it, and a newer click can end the wait."""
        job = self.ensure(slot, key, function, Priority.CLICK, own_thread)
        if not futures.wait([job.future], _SECONDS_BEFORE_SPINNER).done:
            with st.session_state.status_area, st.spinner(doing, show_time=True):
                while not futures.wait([job.future], 0.05).done:
                    st.session_state.get("jobs")  # reading the state lets a newer click end this run
        if job.cancelled:
            st.stop()
        if job.error:
            self.drop(slot)
        return cast(T, job.future.result())

    def on_request[T](
        self, slot: str, key: Hashable, steps: Steps[T] | None, doing: str, own_thread: bool = False
    ) -> T | None:
        """Start `steps` where they are given, and give the slot's result once there is one for `key`."""
        job = self.start(slot, key, as_job(steps), Priority.REQUESTED, own_thread) if steps else self.find(slot, key)
        if job is None:
            return None
        if job.done:
            return job.future.result()
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(f"{doing}…")
            st.button("Stop", key=f"stop {slot}", on_click=self.drop, args=(slot,))
        redraw_on_change(False, lambda: job.done)
        return None

    def drop(self, slot: str) -> None:
        if slot in self._slots:
            _, job = self._slots.pop(slot)
            job.cancel()

    def drop_all(self) -> None:
        for slot in list(self._slots):
            self.drop(slot)

    def drop_all_but(self, prefix: str) -> None:
        for slot in [slot for slot in self._slots if not slot.startswith(prefix)]:
            self.drop(slot)


def reserve_status_area() -> None:
    """One place for spinners. If they came and went among the widgets, they would close open popovers."""
    st.session_state.status_area = st.container(key="status_area", width="content")


def session_jobs() -> Jobs:
    return st.session_state.setdefault("jobs", Jobs())


def follow(job: Job[Any], every: int = 1) -> None:
    """Redraw the page each time that the job advances by `every` steps. Call it before reading the job's results."""

    def state() -> tuple[int, bool]:
        return job.steps_done // every, job.done

    steps, done = state()
    if job.error:
        raise job.error
    if not done:
        redraw_on_change((steps, done), state)
