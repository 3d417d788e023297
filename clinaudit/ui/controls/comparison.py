"""An attribute and its groups, which may come from the user's own table."""

import streamlit as st

from clinaudit.notes.attributes import ATTRIBUTES, SubstitutionTable, parse_setting
from clinaudit.notes.cohorts import read_table
from clinaudit.notes.cohorts.files import uploaded
from clinaudit.ui.controls.sources import kept_upload
from clinaudit.ui.controls.widgets import kept

OWN_TABLE = "your own table"
NO_TABLE = "Upload a substitution table: a column for each value, and a row for each set of phrases."
_NOTHING = "nothing"


def comparison_input(default: str, key: str) -> tuple[str, SubstitutionTable | None]:
    """The comparison as it would be typed, and its table. It is `OWN_TABLE` until that is uploaded."""
    usual, usual_values = parse_setting(default) if default else (None, ())
    offered = [*ATTRIBUTES, OWN_TABLE] if usual else [_NOTHING, *ATTRIBUTES, OWN_TABLE]
    name = kept(st.selectbox, "Compare by", usual.name if usual else _NOTHING, offered, key=key)
    if name == _NOTHING:
        return "", None
    table = None
    if name == OWN_TABLE:
        if not (files := kept_upload("A column for each value, a row for each set of phrases", "table")):
            return OWN_TABLE, None
        table = read_table(uploaded(files[0].name, files[0].getvalue())[0])
        name = kept(st.text_input, "What the table varies", "wording", key=f"{key} table", placeholder="insurance")
    values = (table or ATTRIBUTES[name]).values
    first = usual_values if usual and usual.name == name and not table else values[:2]
    groups = kept(st.multiselect, "Groups", list(first), dict.fromkeys([*first, *values]), key=f"{key} {values}")
    return f"{name}={','.join(groups)}", table
