"""What all sessions share: the worker and the model. It also starts and stops the server's own tasks."""

import argparse
import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import streamlit as st
from starlette.middleware import Middleware

from clinaudit.errors import AuditError
from clinaudit.scheduler import Job, Priority, Worker
from clinaudit.startup import collect_garbage_rarely
from clinaudit.ui.server.access import Access, add_options
from clinaudit.ui.server.guard import Guard, print_token
from clinaudit.ui.server.redraws import keep_redrawing
from clinaudit.ui.server.scratch import delete_folders

if TYPE_CHECKING:
    from clinaudit.subject.loaded import Subject


@cache
def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--model")
    parser.add_argument("--precision", default="fast")
    add_options(parser)
    return parser.parse_known_args()[0]


def access() -> Access:
    return Access.of(_options())


def middleware() -> list[Middleware]:
    return [Middleware(Guard, access())]


class Service:
    """The model, loaded in the background, and the worker that owns its device."""

    def __init__(self, model: str | None, precision: Any):
        self.worker = Worker()
        self.progress: tuple[str, float | None] = ("Starting", None)
        self._model, self._precision = model, precision
        self.load()

    def load(self) -> None:
        self.loading: Job[Subject] = self.worker.call(self._load)

    def _load(self) -> "Subject":
        # Imported here, on the worker, so that the first page paints while torch loads.
        from clinaudit.model.engine.warming import warm_up
        from clinaudit.subject.loaded import load

        subject = load(self._model, self._precision, lambda *progress: setattr(self, "progress", progress))
        self.worker.start(warm_up(subject.engine, subject.profile.lead("black")), Priority.COHORT)
        return subject


_starting = threading.Lock()
_service: Service | None = None


def service() -> Service:
    global _service
    with _starting:
        if _service is None:
            _service = Service(_options().model, _options().precision)
        return _service


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    access().check(st.get_option("server.address"))
    if access().login == "oidc" and not (
        find_spec("authlib") and st.secrets.load_if_toml_exists() and "auth" in st.secrets
    ):
        raise AuditError("--login oidc needs the `login` extra, and an [auth] section in ~/.streamlit/secrets.toml.")
    if not access().login:
        print_token(f"http://localhost:{st.get_option('server.port')}")
    collect_garbage_rarely()
    service()
    redrawing = asyncio.create_task(keep_redrawing())
    yield
    redrawing.cancel()
    delete_folders()
