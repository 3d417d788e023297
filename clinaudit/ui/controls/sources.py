"""The notes that a page works on: bundled, uploaded, or at a path."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import SYNTHETIC, Cohort, Note, NoTextColumn, open_cohort
from clinaudit.notes.cohorts.files import is_within, uploaded
from clinaudit.ui.controls.widgets import kept
from clinaudit.ui.server.service import access

NO_SOURCE = "Upload your notes in the sidebar, or give their path. They stay on this machine."

_BUNDLED, _UPLOAD, _PATH = "Synthetic", "Upload", "Path"


@dataclass(frozen=True)
class Source:
    cohort: Cohort
    key: Hashable


def kept_upload(label: str, key: str, **options: Any) -> list[Any]:
    """Streamlit forgets an upload on a page change. This keeps it, in memory."""

    def changed() -> None:
        files = st.session_state[key]
        st.session_state[f"{key}_kept"] = files if isinstance(files, list) else list(filter(None, [files]))

    shown = st.file_uploader(label, key=key, on_change=changed, **options)
    held = st.session_state.get(f"{key}_kept", [])
    if held and not shown:
        st.text(f"Using {held[0].name}" + f" and {len(held) - 1} more" * (len(held) > 1))
    return held


def source_input() -> Source | None:
    data_folder = access().data_folder
    offered = [_BUNDLED, _UPLOAD, *[_PATH] * bool(data_folder or not access().login)]
    where = kept(st.radio, "Notes", _BUNDLED, offered, horizontal=True, key="source")
    if where == _BUNDLED:
        st.caption("Short model-written notes. They show how an audit works; they are not real patients.")
        return Source(open_cohort(SYNTHETIC), where)
    files, path = [], None
    if where == _UPLOAD:
        files = kept_upload("CSV, Excel, JSON, Parquet, XML, text or zip", "upload", accept_multiple_files=True)
    elif typed := kept(
        st.text_input, f"A file or folder {'in the data folder' if data_folder else 'on this machine'}", "", key="path"
    ).strip(" \"'"):
        path = data_folder / typed if data_folder else Path(typed).expanduser()
    columns = st.session_state.get("columns", [])
    with st.container(horizontal=True):
        text, patient = (
            kept(st.selectbox, label, None, columns, placeholder="Recognised", accept_new_options=True, key=key)
            for label, key in (("Text column", "text_column"), ("Patient column", "patient_column"))
        )
    if path:
        changed = path.stat().st_mtime_ns if is_within(path, data_folder) and path.exists() else None
        return _source(
            (path, changed, text, patient),
            lambda: open_cohort(path, text=text, patient=patient, data_folder=data_folder),
        )
    if not files:
        return None
    return _source(
        (tuple(file.file_id for file in files), text, patient),
        lambda: Cohort([inner for file in files for inner in uploaded(file.name, file.getvalue())], text, patient),
    )


def _source(key: Hashable, read: Callable[[], Cohort]) -> Source:
    """Listing a folder of notes is slow, so it is done once for each choice."""
    if (held := st.session_state.get("cohort")) is None or held.key != key:
        cohort = read()
        try:
            any(isinstance(row, Note) for row in cohort)
        except NoTextColumn as error:
            _offer_columns(error.columns)
            raise AuditError(f"{error.cause} Pick the text column in the sidebar.") from None
        st.session_state.cohort = Source(cohort, key)
        _offer_columns(cohort.columns)
    return st.session_state.cohort


def _offer_columns(columns: list[str]) -> None:
    if columns and st.session_state.get("columns") != columns:
        st.session_state.columns = columns
        st.rerun()
