"""The check in front of every route: pages, the WebSocket, media and uploads."""

import asyncio
import hmac
import secrets
import sys

from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from clinaudit.ui.server import owner
from clinaudit.ui.server.access import SECRET_HEADER, Access

# Lets the owner in where the system cannot say whose a connection is. It lives in this process's memory alone.
TOKEN = secrets.token_urlsafe(32)

_REFUSAL = "clinaudit does not serve this request."
_NOT_THE_OWNER = (
    "This clinaudit is open only to the account that started it. "
    "If that is you, open the address with a token that it printed in its terminal."
)


class Guard:
    """Lets in the server's owner or, on a shared server, whoever its login admits.

    It also refuses pages of other sites that are open in a user's browser. Streamlit refuses those too, but first
    asks an outside service for this machine's address.
    """

    def __init__(self, app: ASGIApp, rules: Access):
        self._app, self._rules = TrustedHostMiddleware(app, rules.hosts), rules

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = None if scope["type"] == "lifespan" else await self._own_reply(HTTPConnection(scope))
        if reply is None:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await reply(scope, receive, send)

    async def _own_reply(self, request: HTTPConnection) -> Response | None:
        """A refusal or a redirect, or None where the request may go on."""
        headers, rules = request.headers, self._rules
        own_origins = [None, *(f"{scheme}://{headers.get('host')}" for scheme in ("http", "https"))]
        client = request.client.host if request.client else ""
        admitted = rules.admits(client, headers.getlist(rules.user_header), headers.getlist(SECRET_HEADER))
        if not admitted or headers.get("origin") not in own_origins:
            return PlainTextResponse(_REFUSAL, 403)
        if rules.login:
            return None

        is_owner = await _from_owner(request)
        # Browsers share cookies among all ports of a host, so each server needs a name of its own.
        cookie = f"clinaudit-{request.scope['server'][1]}"
        if _is_token(request.query_params.get("token")):
            redirect = RedirectResponse(request.url.remove_query_params("token"), 303)
            if not is_owner:
                redirect.set_cookie(cookie, TOKEN, httponly=True, samesite="lax")
            return redirect
        return None if is_owner or _is_token(request.cookies.get(cookie)) else PlainTextResponse(_NOT_THE_OWNER, 403)


async def _from_owner(request: HTTPConnection) -> bool:
    # Uvicorn takes the client's address and port from this header, so a stranger could name the owner's connection.
    if "x-forwarded-for" in request.headers:
        return False
    return await asyncio.to_thread(owner.is_owner, request.scope["client"], request.scope["server"])


def _is_token(given: str | None) -> bool:
    return given is not None and hmac.compare_digest(given.encode(), TOKEN.encode())


def print_token(address: str) -> None:
    """Where the owner is recognised without it, it is printed only to a terminal: others may be able to read a log."""
    link = f"{address}/?token={TOKEN}"
    if not owner.recognises_owner():
        print(
            f"  This system does not say whose a connection is, so open this address instead:\n  {link}\n", flush=True
        )
    elif sys.stdout.isatty():
        print(f"  Only your account is let in. Through WSL or a container's port, open:\n  {link}\n", flush=True)
