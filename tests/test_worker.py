import threading

import pytest

from clinaudit.model.worker import Priority, Worker


def held(worker):
    """Keep the worker busy until the returned event is set."""
    started, release = threading.Event(), threading.Event()
    worker.call(lambda: (started.set(), release.wait(10)))
    assert started.wait(10)
    return release


def test_a_click_goes_before_the_next_step_of_background_work():
    worker, order = Worker(), []

    def background():
        for step in range(2):
            order.append(step)
            worker.call(lambda: order.append("click"))
            yield

    worker.start(background(), Priority.BACKGROUND).future.result(10)
    assert order == [0, "click", 1, "click"]


def test_a_superseded_request_is_never_run():
    worker, ran = Worker(), []
    release = held(worker)
    worker.call(lambda: ran.append("old")).cancel()
    new = worker.call(lambda: ran.append("new"))
    release.set()
    new.future.result(10)
    assert ran == ["new"]


def test_an_error_reaches_its_own_job_alone():
    worker = Worker()
    failing, following = worker.call(lambda: 1 / 0), worker.call(lambda: 7)
    with pytest.raises(ZeroDivisionError):
        failing.future.result(10)
    assert following.future.result(10) == 7
