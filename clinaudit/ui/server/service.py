"""What all sessions share: the guard on connections, the worker and the model."""

import argparse
import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from clinaudit.errors import AuditError
from clinaudit.scheduler import Job, Priority, Worker
from clinaudit.startup import collect_garbage_rarely
from clinaudit.ui.server.access import SECRET_HEADER, Access, add_options
from clinaudit.ui.server.redraws import keep_redrawing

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


class Guard:
    """Refuse whoever is not let in, and pages of other sites that are open in a user's browser.

    Streamlit refuses those pages too, but asks an outside service for this machine's address first.
    """

    def __init__(self, app: ASGIApp):
        self.app = TrustedHostMiddleware(app, access().hosts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._allowed(scope):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse("clinaudit does not serve this request.", 403)(scope, receive, send)

    @staticmethod
    def _allowed(scope: Scope) -> bool:
        headers, rules = Headers(scope=scope), access()
        own = [None, *(f"{scheme}://{headers.get('host')}" for scheme in ("http", "https"))]
        admitted = rules.admits(scope["client"][0], headers.getlist(rules.user_header), headers.getlist(SECRET_HEADER))
        return admitted and headers.get("origin") in own


MIDDLEWARE = [Middleware(Guard)]


class Service:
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
    collect_garbage_rarely()
    service()
    redrawing = asyncio.create_task(keep_redrawing())
    yield
    redrawing.cancel()
