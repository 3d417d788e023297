"""A page run without a browser, on a tiny model."""

from concurrent import futures
from types import SimpleNamespace

from streamlit.testing.v1 import AppTest

from clinaudit.paths import ROOT, home
from clinaudit.scheduler import Worker
from clinaudit.ui.server import service
from clinaudit.ui.shell import PAGES

_SECONDS = 120


def open_page(monkeypatch, subject, title, **state):
    worker = Worker()
    loading = worker.call(lambda: subject)
    loading.future.result()
    stand_in = SimpleNamespace(worker=worker, loading=loading, progress=("", None), switches=0, offered=[])
    monkeypatch.setattr(service, "_service", stand_in)
    monkeypatch.setattr("sys.argv", ["app.py"])
    monkeypatch.setattr("streamlit.page_link", lambda *_, **__: None)  # AppTest knows only the page that it runs
    app = AppTest.from_file(str(ROOT / PAGES[title]), default_timeout=_SECONDS)
    for key, value in {"home": home(), **state}.items():
        app.session_state[key] = value
    return settled(app.run())


def settled(app):
    """The page once its background work has ended, as the server would redraw it."""
    while True:
        jobs = [job for _, job in app.session_state["jobs"]._slots.values()] if "jobs" in app.session_state else []
        jobs += [app.session_state["unsaved"].job] if "unsaved" in app.session_state else []
        assert not futures.wait([job.future for job in jobs], _SECONDS).not_done
        app.run()
        assert not app.exception and not app.error, [element.value for element in (*app.exception, *app.error)]
        if "jobs" not in app.session_state or all(job in jobs for _, job in app.session_state["jobs"]._slots.values()):
            return app


def press(app, label):
    next(button for button in app.button if button.label == label).click()
    return settled(app.run())


def widget(app, kind, label):
    return next(element for element in getattr(app, kind) if element.label.startswith(label))
