"""The two widgets that Streamlit lacks, and text that must stay text."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import streamlit as st
from markupsafe import Markup

from clinaudit.paths import ASSETS
from clinaudit.ui.controls.widgets import controlled, listening

if TYPE_CHECKING:
    import pandas as pd

_CHART = {"modeBarButtons": [["toImage"]], "toImageButtonOptions": {"format": "svg"}, "displaylogo": False}
_HTML = {
    "clickable": '<div class="clickable"></div>',
    "live_sliders": '<div class="live-sliders"></div><div class="live-view" aria-live="polite"></div>',
}


@cache
def asset(name: str) -> str:
    return (ASSETS / "components" / name).read_text("utf-8")


def _mount(name: str, data: dict[str, Any], key: str, field: str, on_change: Callable[[Any], None]) -> None:
    component: Any = st.components.v2.component(name, html=_HTML[name], js=asset(f"{name}.js"), isolate_styles=False)
    listening(
        lambda noticed: component(data=data, key=key, **{f"on_{field}_change": noticed}),
        lambda: st.session_state[key].get(field),
        st.session_state.setdefault("heard", {}).setdefault(key, [None]),
        lambda value: None if value is None else on_change(value),
    )


def literal(text: str) -> str:
    """Text for a place that Streamlit reads as Markdown, where an image would send a request to any host."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))


def text_editor(button: str, label: str, text: str, on_edit: Callable[[str], None], most: int | None = None) -> None:
    with st.popover(button, type="tertiary"):
        controlled(st.text_area, label, text, on_edit, key=f"editor {label}", height=300, width=520, max_chars=most)


def chart(figure: Any, key: str) -> None:
    st.plotly_chart(figure, key=key, config=_CHART)


def picked_row(table: pd.DataFrame, key: str) -> int | None:
    """A table in which the user can click a row."""
    numbers = {name: st.column_config.NumberColumn(format="%+.2f") for name in table.select_dtypes("float")}
    picked = st.dataframe(
        table, hide_index=True, column_config=numbers, on_select="rerun", selection_mode="single-cell", key=key
    )
    return next((position for position, _ in picked["selection"]["cells"]), None)


def clickable(html: Markup, picked: int | None, key: str, on_pick: Callable[[int], None]) -> None:
    _mount("clickable", {"html": str(html), "picked": picked}, key, "picked", on_pick)


@dataclass(frozen=True)
class Slider:
    name: str
    help: str
    stops: Sequence[Any]
    value: Any
    view: Callable[[Any], Markup]  # what is shown at a stop, with the other sliders where they stand
    label: Callable[[Any], str] = "{:g}".format


def live_sliders(sliders: Sequence[Slider], key: str, revision: Hashable, on_move: Callable[..., None]) -> None:
    """Change `revision` to move the sliders from the page. `on_move` gets every slider's value."""

    def moved(state: dict[str, Any]) -> None:
        if state["revision"] == str(revision):
            on_move(*(slider.stops[at] for slider, at in zip(sliders, state["positions"], strict=True)))

    data = [
        {
            "name": slider.name,
            "help": slider.help,
            "position": list(slider.stops).index(slider.value),
            "labels": [slider.label(stop) for stop in slider.stops],
            "views": [str(slider.view(stop)) for stop in slider.stops],
        }
        for slider in sliders
    ]
    _mount("live_sliders", {"sliders": data, "revision": str(revision)}, key, "moved", moved)
