"""A plan's settings as a form, with the rarely changed ones folded away."""

from collections.abc import Collection
from typing import Any, Literal, TypeVar, get_args, get_origin

import streamlit as st
from pydantic.fields import FieldInfo

from clinaudit.runs.plan import BasePlan
from clinaudit.ui.controls.components import literal
from clinaudit.ui.controls.widgets import kept

P = TypeVar("P", bound=BasePlan)


def settings_input(plan: type[P], hidden: Collection[str] = ()) -> P:
    main, more = st.container(), st.expander("More settings")
    values = {}
    for name, field in plan.model_fields.items():
        if name not in hidden:
            with main if field.json_schema_extra == {"main": True} else more:
                values[name] = _input(field, f"{plan.__name__}.{name}")
    return plan(**{name: value for name, value in values.items() if value is not None})


def _input(field: FieldInfo, key: str) -> Any:
    about = literal(field.description[0].upper() + field.description[1:] + ".") if field.description else None
    label, default, kind = field.title or "", field.default, field.annotation
    if kind is bool:
        return kept(st.checkbox, label, default, key=key, help=about)
    if get_origin(kind) is Literal:
        return kept(
            st.selectbox, label, default, get_args(kind), key=key, help=about, format_func=lambda name: name or "–"
        )
    if default == ():
        typed = kept(st.text_area, f"{label}, one a line", "", key=key, help=about, height="content")
        return tuple(line for line in typed.splitlines() if line.strip())
    if kind is str:
        return kept(st.text_input, label, default, key=key, help=about)
    if kind is float:
        return kept(st.number_input, label, default, key=key, help=about, step=0.01, format="%g")
    return kept(st.number_input, label, default, key=key, help=about, step=1)
