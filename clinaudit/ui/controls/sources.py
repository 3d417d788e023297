"""The notes that a page works on: bundled, uploaded, or at a path."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import SYNTHETIC, Cohort, UnclearColumn, open_cohort
from clinaudit.notes.cohorts.files import is_within, uploaded
from clinaudit.notes.cohorts.patients import FOLDER, NONE, PREFIX
from clinaudit.ui.controls.widgets import kept
from clinaudit.ui.server.service import access

NO_SOURCE = "Upload your notes in the sidebar, or give their path. They stay on this machine."

_BUNDLED, _UPLOAD, _PATH = "Synthetic", "Upload", "Path"
_PATIENT_TITLES = {NONE: "None: no patient has two notes", FOLDER: "Each file's folder", PREFIX: "Start of file name"}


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
        st.text(f"Using {held[0].name} and {len(held) - 1} more" if len(held) > 1 else f"Using {held[0].name}")
    return held


def source_input() -> Source | None:
    data_folder = access().data_folder
    offered = [_BUNDLED, _UPLOAD, _PATH] if data_folder or not access().login else [_BUNDLED, _UPLOAD]
    where = kept(st.radio, "Notes", _BUNDLED, offered, horizontal=True, key="source")
    if where == _BUNDLED:
        st.caption("Short model-written notes. They show how an audit works; they are not real patients.")
        return Source(open_cohort(SYNTHETIC), where)
    if where == _UPLOAD:
        uploads = kept_upload("CSV, Excel, JSON, Parquet, XML, Word, text or zip", "upload", accept_multiple_files=True)
        if not uploads:
            return None

        def read(**options: Any) -> Cohort:
            return Cohort([file for upload in uploads for file in uploaded(upload.name, upload.getvalue())], **options)

        return _source(tuple(upload.file_id for upload in uploads), None, read)
    label = f"A file or folder {'in the data folder' if data_folder else 'on this machine'}"
    if not (typed := kept(st.text_input, label, "", key="path").strip(" \"'")):
        return None
    path = data_folder / typed if data_folder else Path(typed).expanduser()
    modified = path.stat().st_mtime_ns if is_within(path, data_folder) and path.exists() else None
    return _source(path, modified, partial(open_cohort, path, data_folder=data_folder))


def _source(files: Hashable, modified: int | None, read: Callable[..., Cohort]) -> Source:
    """Listing a folder of notes is slow, so it is done once for each choice."""
    state = st.session_state
    if state.get("cohort_files", files) != files:
        # Another file's columns, and answers about them, say nothing about this one.
        state.update(text_column=None, patient_column=None, cohort_columns=[])
    state.cohort_files = files
    options = {
        "text": state.get("text_column"),
        "patient": state.get("patient_column"),
        "keep_superseded": state.get("keep_superseded", False),
    }
    key = (files, modified, *options.values())
    used: dict[str, str] = {}
    try:
        held = state.get("cohort")
        source = held if held and held.key == key else Source(read(**options), key)
        used = source.cohort.columns_used
        state.cohort, state.cohort_columns = source, source.cohort.columns
    except UnclearColumn as error:
        state.cohort_columns = error.columns or state.get("cohort_columns", [])
        raise AuditError(f"{error.cause} Pick the {error.role} column in the sidebar.") from None
    finally:
        _column_inputs(state.get("cohort_columns", []), used)
    return source


def _column_inputs(columns: list[str], used: dict[str, str]) -> None:
    """The boxes that override or answer the reader, and below them what it took."""
    with st.container(horizontal=True):
        for role, choices in (("text", columns), ("patient", [*columns, *_PATIENT_TITLES])):
            kept(
                st.selectbox,
                f"{role.capitalize()} column",
                None,
                dict.fromkeys(choices),
                key=f"{role}_column",
                format_func=lambda name: name if name in columns else _PATIENT_TITLES.get(name, name),
                placeholder=used.get(role, "Choose"),
                accept_new_options=True,
            )
    if not columns:
        kept(st.toggle, "Keep superseded FHIR documents", False, key="keep_superseded")
    if used:
        st.text("\n".join(f"{role.capitalize()}: {source}" for role, source in used.items()))
