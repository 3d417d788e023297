"""The server redraws a page when work that it shows has moved on.

Streamlit's own way is a fragment on a timer. Under load, its tick can overtake the end of a run, which loses the
rest of that page and can crash the browser's script. A redraw from here starts only in a session that is idle.
"""

import asyncio
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import streamlit as st
from streamlit.runtime import Runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

_POLL_SECONDS = 0.02
# Between the end of a run and a redraw, so that a stream of tokens leaves the processor to the model.
_REST_SECONDS = 0.25


@dataclass
class _Page:
    # Each pair is what the page was drawn from, and a function that gives its present value.
    watched: list[tuple[Hashable, Callable[[], Hashable]]] = field(default_factory=list)
    last_ran: float = field(default_factory=time.monotonic)
    seconds_away: float = 0


_pages: dict[str, _Page] = {}  # by session


def _session_id() -> str:
    context = get_script_run_ctx()
    assert context
    return context.session_id


def begin_page() -> None:
    _pages[_session_id()] = _Page()


def redraw_on_change(seen: Hashable, now: Callable[[], Hashable]) -> None:
    """Run the page again when `now()` is no longer what the page was drawn from. It is called outside the session."""
    _pages.setdefault(_session_id(), _Page()).watched.append((seen, now))


async def keep_redrawing() -> None:
    """Runs on the server's event loop, so that no click can come between finding a session idle and rerunning it."""
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        for session_id, page in list(_pages.items()):
            if (session := Runtime.instance().get_app_session(session_id)) is None:
                page.seconds_away += _POLL_SECONDS
                if page.seconds_away > st.get_option("server.disconnectedSessionTTL"):  # it can no longer reconnect
                    del _pages[session_id]
            # Streamlit has no public call for this. It does the same when a source file is saved.
            elif session._scriptrunner is not None:
                page.last_ran = time.monotonic()
            elif time.monotonic() - page.last_ran > _REST_SECONDS and any(now() != seen for seen, now in page.watched):
                session.request_rerun(session._client_state)
