import threading

import pytest

from clinaudit.errors import AuditError
from clinaudit.lab.device import on_device
from clinaudit.runs.runner import Progress
from clinaudit.scheduler import Priority, Worker, as_job, finish, one_step
from clinaudit.ui.server import off_device

SECONDS = 20


@pytest.fixture(scope="module")
def worker():
    return Worker()


def test_a_click_is_served_while_a_cohort_is_read_and_the_passes_run_on_the_worker(worker):
    reading, may_go_on, threads = threading.Event(), threading.Event(), []

    def run():
        reading.set()
        assert may_go_on.wait(SECONDS)
        yield Progress("Reading the cohort", 5)
        yield Progress("Running", 0, 5)
        threads.append(threading.current_thread())
        yield Progress("Running", 5, 5)

    job = off_device.start_run(worker, run())
    assert reading.wait(SECONDS)
    workers_thread = worker.call(threading.current_thread).future.result(SECONDS)
    may_go_on.set()
    assert job.future.result(SECONDS) == Progress("Running", 5, 5) and threads == [workers_thread]


@pytest.mark.parametrize("total", [None, 5])
def test_a_cancelled_run_has_saved_its_rows_by_the_time_that_it_is_done(worker, total):
    began, saved = threading.Event(), []

    def run():
        try:
            yield Progress("Running", 0, total)
            while True:
                began.set()
                yield Progress("Running", 1, total)
        finally:
            saved.append(True)

    job = off_device.start_run(worker, run())
    assert began.wait(SECONDS)
    job.cancel()
    job.future.result(SECONDS)
    assert saved


def test_only_the_marked_steps_run_on_the_worker_and_their_errors_come_back(worker):
    def threads():
        return threading.current_thread(), (yield from on_device(one_step(threading.current_thread)))

    def fail():
        raise AuditError("out of memory")

    own, marked = off_device.start(worker, as_job(threads()), Priority.REQUESTED).future.result(SECONDS)
    assert marked == worker.call(threading.current_thread).future.result(SECONDS) != own
    assert finish(threads()) == (threading.current_thread(),) * 2
    with pytest.raises(AuditError, match="out of memory"):
        off_device.start(worker, on_device(one_step(fail)), Priority.REQUESTED).future.result(SECONDS)
