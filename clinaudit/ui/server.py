"""What all sessions share: the guard on connections, the worker and the model."""

import argparse
import ipaddress
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from clinaudit.model.worker import Job, Worker

if TYPE_CHECKING:
    from clinaudit.audits.subject import Subject


class OwnPagesOnly:
    """Refuse other machines, and pages of other sites open in the user's browser.

    Streamlit refuses those pages too, but asks an outside service for this machine's address first.
    """

    def __init__(self, app: ASGIApp):
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._allowed(scope):
            await self.app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await PlainTextResponse("clinaudit serves this machine only.", 403)(scope, receive, send)

    @staticmethod
    def _allowed(scope: Scope) -> bool:
        headers = Headers(scope=scope)
        own = [None, *(f"{scheme}://{headers.get('host')}" for scheme in ("http", "https"))]
        return headers.get("origin") in own and ipaddress.ip_address(scope["client"][0]).is_loopback


MIDDLEWARE = [
    Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1"]),
    Middleware(OwnPagesOnly),
]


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
        from clinaudit.audits.subject import load

        return load(self._model, self._precision, lambda *progress: setattr(self, "progress", progress))


_starting = threading.Lock()
_service: Service | None = None


def service() -> Service:
    global _service
    with _starting:
        if _service is None:
            parser = argparse.ArgumentParser(add_help=False)
            parser.add_argument("--model")
            parser.add_argument("--precision", default="fast")
            options, _ = parser.parse_known_args()
            _service = Service(options.model, options.precision)
        return _service


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    service()
    yield
