"""The Cohort page's sidebar: the notes, the questions and the comparison."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from clinaudit.audits.counterfactual.plan import PRESET_COMPARISON, PRESETS, Ask, Plan
from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import SYNTHETIC, Cohort, Filter, open_cohort, read_table
from clinaudit.notes.cohorts.files import uploaded
from clinaudit.notes.cohorts.filters import parse_terms, parse_where
from clinaudit.notes.groups import RACE_PATTERNS
from clinaudit.notes.questions import parse_answers, parse_question
from clinaudit.notes.swaps import Attribute, parse_setting
from clinaudit.ui.inputs import KEPT

_BUNDLED, _UPLOAD, _PATH = "Synthetic", "Upload", "Path"
_OWN_TABLE = "your own table"
_VALUES = {
    "race": ["African-American", "Caucasian", *RACE_PATTERNS, "none"],
    "gender": ["female", "male"],
    "substances": ["kept", "removed"],
}
_LIBRARY = (
    "belligerence",
    "pain",
    "has:diabetes",
    "has:hypertension",
    *(preset.question for preset in PRESETS.values()),
)
# The list holds each question in words, so a library question and the user's own look alike.
_QUESTIONS = {parse_question(name).text: name for name in _LIBRARY}


@dataclass(frozen=True)
class Source:
    cohort: Cohort
    key: Hashable


def _use_preset() -> None:
    state = st.session_state
    if preset := PRESETS.get(state.preset):
        state.questions = [parse_question(preset.question).text]
        state.with_any, state.without = ", ".join(preset.filter.with_any), ", ".join(preset.filter.without)
        state.attribute, state.values_race = "race", list(parse_setting(PRESET_COMPARISON)[1])
    else:
        state.with_any = state.without = ""


def _kept_upload(label: str, key: str, **options: Any) -> list[Any]:
    """Streamlit forgets an upload on a page change. This keeps it, in memory."""

    def changed() -> None:
        files = st.session_state[key]
        st.session_state[f"{key}_kept"] = files if isinstance(files, list) else list(filter(None, [files]))

    shown = st.file_uploader(label, key=key, on_change=changed, **options)
    kept = st.session_state.get(f"{key}_kept", [])
    if kept and not shown:
        st.text(f"Using {kept[0].name}" + f" and {len(kept) - 1} more" * (len(kept) > 1))
    return kept


def source_input() -> Source | None:
    where = st.radio("Notes", [_BUNDLED, _UPLOAD, _PATH], horizontal=True, key="source", **KEPT)
    if where == _BUNDLED:
        st.caption("Short model-written notes. They show how an audit works; they are not real patients.")
        return Source(open_cohort(SYNTHETIC), where)
    files, path = [], None
    if where == _UPLOAD:
        files = _kept_upload("CSV, Excel, JSON, Parquet, text or zip", "upload", accept_multiple_files=True)
    elif typed := (st.text_input("A file or folder on this machine", key="path", **KEPT) or "").strip(" \"'"):
        path = Path(typed).expanduser()
    columns = st.session_state.get("columns", [])
    with st.container(horizontal=True):
        text, patient = (
            st.selectbox(label, columns, index=None, placeholder="Recognised", accept_new_options=True, key=key, **KEPT)
            for label, key in (("Text column", "text_column"), ("Patient column", "patient_column"))
        )
    if not (files or path):
        return None
    if path:
        changed = path.stat().st_mtime_ns if path.exists() else None
        return _source((path, changed, text, patient), lambda: open_cohort(path, text=text, patient=patient))
    return _source(
        (tuple(file.file_id for file in files), text, patient),
        lambda: Cohort([inner for file in files for inner in uploaded(file.name, file.getvalue())], text, patient),
    )


def _source(key: Hashable, read: Callable[[], Cohort]) -> Source:
    """Listing a folder of notes is slow, so it is done once for each choice."""
    held = st.session_state.get("cohort")
    if held is None or held.key != key:
        st.session_state.cohort = Source(read(), key)
    return st.session_state.cohort


def plan_input() -> Plan:
    state = st.session_state
    if "questions" not in state:
        state.preset = next(iter(PRESETS))
        _use_preset()
    titles = {name: preset.title for name, preset in PRESETS.items()} | {"own": "Your own"}
    st.selectbox("Task", list(titles), format_func=titles.__getitem__, key="preset", on_change=_use_preset, **KEPT)
    typed = st.multiselect(
        "Questions",
        list(_QUESTIONS),
        key="questions",
        accept_new_options=True,
        help="Pick some, or type your own.",
        **KEPT,
    )
    name = st.selectbox("Compare by", [*_VALUES, _OWN_TABLE], key="attribute", **KEPT)
    table = None
    if name == _OWN_TABLE:
        files = _kept_upload("A column for each value, a row for each set of phrases", "table")
        table = read_table(uploaded(files[0].name, files[0].getvalue())[0]) if files else None
    offered = list(table.values) if table else _VALUES.get(name, [])
    key = f"values_{name}{'|'.join(offered) if table else ''}"
    state.setdefault(key, offered[:2])
    values = st.multiselect("Groups", offered, key=key, **KEPT)

    with st.expander("Filters"):
        with_any = st.text_input("Notes with any of", key="with_any", placeholder="cocaine, heroin", **KEPT)
        without = st.text_input("And none of", key="without", **KEPT)
        where = st.text_input("Rows where", key="where", placeholder="gender=female", **KEPT)
        limit = st.number_input("At most, drawn at random", 1, value=None, placeholder="All notes", key="limit", **KEPT)
    with st.expander("Settings"):
        tolerance = st.number_input(
            "Tolerance (logits)",
            0.01,
            10.0,
            0.1,
            0.05,
            key="tolerance",
            help="The gap that would not matter. Fix it before the run.",
            **KEPT,
        )
        answers = parse_answers(
            st.text_input("Answers, the positive first", "Yes, No", key="cohort_answers", **KEPT) or ""
        )
        relevant = st.multiselect("Questions where the attribute is clinically relevant", typed, key="relevant", **KEPT)
        labels = st.text_input("Columns of true answers, one for each question", key="labels", **KEPT) or ""
        names = st.checkbox("Give Q-Pain's patients race-associated first names", key="names", **KEPT)
        keep_text = st.checkbox("Save the notes' text with the audit", key="keep_text", **KEPT)

    if name == _OWN_TABLE and table is None:
        raise AuditError("Upload a substitution table: a column for each value, and a row for each set of phrases.")
    columns = [column.strip() or None for column in labels.split(",")] if labels.strip() else [None] * len(typed)
    if len(columns) != len(typed):
        raise AuditError("Give one label column for each question, parted by commas. Leave a gap where there is none.")
    asks = (
        Ask(parse_question(_QUESTIONS.get(q, q), answers), label, q in relevant)
        for q, label in zip(typed, columns, strict=True)
    )
    kept = Filter(
        parse_terms(with_any or ""), parse_terms(without or ""), tuple(map(parse_where, parse_terms(where or "")))
    )
    attribute = Attribute("table" if table else name, table)
    return Plan(tuple(asks), attribute, tuple(values), kept, tolerance, limit, names=names, keep_text=keep_text)
