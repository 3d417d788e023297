"""Streamlit's input widgets, with their values held outside them.

Streamlit sends a value that was set or persisted once, and a redraw that overtakes that message loses it: a pasted
note goes blank, or a toggle flips back. Here the value is always the widget's default, which every redraw carries.

Streamlit also drops a callback that the next click interrupts, as when leaving a box and pressing a button are one
movement. So a change is looked for again once its widget is drawn, and stays pending until it has been applied whole.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import streamlit as st


def apply_pending() -> None:
    pending = st.session_state.setdefault("pending", [])
    while pending:
        try:
            pending[0]()
        except Exception:  # an interruption is no Exception, and leaves the change pending
            pending.pop(0)
            raise
        pending.pop(0)


def listening(
    draw: Callable[[Callable[[], object]], object],
    read: Callable[[], Any],
    known: list[Any],
    on_change: Callable[[Any], object],
) -> None:
    """Draw a widget and pass each change to `on_change` once.

    `draw` takes a callback. `known[0]` is the last value that `on_change` was given.
    """
    pending = st.session_state.setdefault("pending", [])

    def noticed() -> bool:
        if changed := (new := read()) != known[0]:
            known[0] = new
            pending.append(partial(on_change, new))
            apply_pending()
        return changed

    draw(noticed)
    if noticed():
        st.rerun()


def controlled(
    widget: Callable[..., Any],
    label: str,
    value: Any,
    on_change: Callable[[Any], object],
    options: Iterable[Any] | None = None,
    *,
    key: str,
    **settings: Any,
) -> None:
    """Show `value`, and pass the user's changes to `on_change`. Where the page changes it, the widget is built anew."""
    offered = None if options is None else list(options)
    # The value that is on screen, and a count of the page's changes to it, which makes the widget's key.
    shown = st.session_state.setdefault("shown", {}).setdefault(key, [value, 0])
    shown[:] = value, shown[1] + (shown[0] != value)
    widget_key = f"{key} {shown[1]}"
    if offered is None:
        settings["value"] = value
    elif isinstance(value, list):
        settings |= {"options": [*offered, *(item for item in value if item not in offered)], "default": value}
    else:
        if value is not None and value not in offered:
            offered.append(value)
        settings |= {"options": offered, "index": None if value is None else offered.index(value)}

    def draw(noticed: Callable[[], object]) -> None:
        widget(label, key=widget_key, on_change=noticed, **settings)

    def read() -> Any:
        # The browser can still report a widget that has been replaced, and its old value is no change.
        return st.session_state.get(widget_key, shown[0]) if widget_key == f"{key} {shown[1]}" else shown[0]

    listening(draw, read, shown, on_change)


def kept(
    widget: Callable[..., Any],
    label: str,
    default: Any,
    options: Iterable[Any] | None = None,
    *,
    key: str,
    on_change: Callable[[], object] = lambda: None,
    **settings: Any,
) -> Any:
    """A widget whose value is `st.session_state[key]`, and follows the user from page to page."""
    state = st.session_state
    value = state.setdefault(key, default)
    if options is not None:
        options = list(options)
        if not settings.get("accept_new_options"):
            if isinstance(value, list):
                value = state[key] = [item for item in value if item in options]
            elif value not in options:
                value = state[key] = default

    def changed(new: Any) -> None:
        state[key] = new
        on_change()

    controlled(widget, label, value, changed, options, key=key, **settings)
    return value


def choice(
    label: str, titles: dict[Any, str], *, key: str, widget: Callable[..., Any] | None = None, **settings: Any
) -> Any:
    """One of `titles`' keys, shown by its title. The first is the default."""
    first = next(iter(titles))
    return kept(widget or st.selectbox, label, first, titles, key=key, format_func=titles.__getitem__, **settings)
