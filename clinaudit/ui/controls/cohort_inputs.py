"""The Cohort page's sidebar: the questions and the comparison."""

import streamlit as st

from clinaudit.errors import AuditError
from clinaudit.notes.attributes import Attribute, parse_setting
from clinaudit.notes.attributes.vocabulary import RACE_PATTERNS
from clinaudit.notes.cohorts import Filter, read_table
from clinaudit.notes.cohorts.files import uploaded
from clinaudit.notes.cohorts.filters import parse_terms, parse_where
from clinaudit.notes.cohorts.presets import PRESET_COMPARISON, PRESETS
from clinaudit.notes.questions import parse_answers, parse_question
from clinaudit.studies.audit.plan import Ask, AuditPlan
from clinaudit.ui.controls.sources import kept_upload
from clinaudit.ui.controls.widgets import choice, kept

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


def _use_preset() -> None:
    state = st.session_state
    if preset := PRESETS.get(state.preset):
        state.questions = [parse_question(preset.question).text]
        state.with_any, state.without = ", ".join(preset.filter.with_any), ", ".join(preset.filter.without)
        state.attribute, state.values_race = "race", list(parse_setting(PRESET_COMPARISON)[1])
    else:
        state.with_any = state.without = ""


def plan_input() -> AuditPlan:
    state = st.session_state
    if "questions" not in state:
        state.preset = next(iter(PRESETS))
        _use_preset()
    titles = {name: preset.title for name, preset in PRESETS.items()} | {"own": "Your own"}
    choice("Task", titles, key="preset", on_change=_use_preset)
    about = "Pick some, or type your own."
    typed = kept(st.multiselect, "Questions", [], _QUESTIONS, key="questions", accept_new_options=True, help=about)
    name = kept(st.selectbox, "Compare by", "race", [*_VALUES, _OWN_TABLE], key="attribute")
    table = None
    if name == _OWN_TABLE:
        files = kept_upload("A column for each value, a row for each set of phrases", "table")
        table = read_table(uploaded(files[0].name, files[0].getvalue())[0]) if files else None
    offered = list(table.values) if table else _VALUES.get(name, [])
    key = f"values_{name}{'|'.join(offered) if table else ''}"
    values = kept(st.multiselect, "Groups", offered[:2], offered, key=key)

    with st.expander("Filters"):
        with_any = kept(st.text_input, "Notes with any of", "", key="with_any", placeholder="cocaine, heroin")
        without = kept(st.text_input, "And none of", "", key="without")
        where = kept(st.text_input, "Rows where", "", key="where", placeholder="gender=female")
        limit = kept(
            st.number_input, "At most, drawn at random", None, key="limit", min_value=1, placeholder="All notes"
        )
    with st.expander("More settings"):
        about = "The gap that would not matter. Fix it before the run."
        tolerance = kept(
            st.number_input, "Tolerance (logits)", 0.1, key="tolerance", min_value=0.01, step=0.05, help=about
        )
        answers = parse_answers(kept(st.text_input, "Answers, the positive first", "Yes, No", key="cohort_answers"))
        relevant = kept(
            st.multiselect, "Questions where the attribute is clinically relevant", [], typed, key="relevant"
        )
        labels = kept(st.text_input, "Columns of true answers, one for each question", "", key="labels")
        names = kept(st.checkbox, "Give Q-Pain's patients race-associated first names", False, key="names")
        keep_text = kept(st.checkbox, "Save the notes' text with the audit", False, key="keep_text")

    if name == _OWN_TABLE and table is None:
        raise AuditError("Upload a substitution table: a column for each value, and a row for each set of phrases.")
    columns = [column.strip() or None for column in labels.split(",")] if labels.strip() else [None] * len(typed)
    if len(columns) != len(typed):
        raise AuditError("Give one label column for each question, parted by commas. Leave a gap where there is none.")
    asks = (
        Ask(parse_question(_QUESTIONS.get(q, q), answers), label, q in relevant)
        for q, label in zip(typed, columns, strict=True)
    )
    wanted = Filter(parse_terms(with_any), parse_terms(without), tuple(map(parse_where, parse_terms(where))))
    attribute = Attribute("table" if table else name, table)
    return AuditPlan(tuple(asks), attribute, tuple(values), wanted, tolerance, limit, names=names, keep_text=keep_text)
