"""Streamlit's input widgets, with their values held outside them.

Streamlit sends a value that was set or persisted once, and a redraw that overtakes that message loses it: a pasted
note goes blank, or a toggle flips back. Here the value is always the widget's default, which every redraw carries.
"""

from collections.abc import Callable, Iterable
from typing import Any

import streamlit as st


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
    shown = st.session_state.setdefault("shown", {})
    offered = None if options is None else list(options)
    last, revision = shown.get(key, (value, 0))
    revision += last != value
    shown[key] = (value, revision)
    own_key = f"{key} {revision}"

    def changed() -> None:
        if (new := st.session_state[own_key]) != shown[key][0]:
            shown[key] = (new, revision)
            on_change(new)

    if offered is None:
        settings["value"] = value
    elif isinstance(value, list):
        settings |= {"options": [*offered, *(each for each in value if each not in offered)], "default": value}
    else:
        offered += [value] * (value is not None and value not in offered)
        settings |= {"options": offered, "index": None if value is None else offered.index(value)}
    widget(label, key=own_key, on_change=changed, **settings)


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
                value = state[key] = [each for each in value if each in options]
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
