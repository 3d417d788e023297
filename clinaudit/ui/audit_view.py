"""A saved or running audit: its progress, its verdicts and the notes behind them."""

from pathlib import Path

import pandas as pd
import streamlit as st

from clinaudit.audits.counterfactual import arms
from clinaudit.audits.counterfactual.gaps import figures_in_words
from clinaudit.audits.counterfactual.results import Audit, SavedAudit, gap_table, open_audit
from clinaudit.audits.sample import find_note
from clinaudit.audits.store import spreadsheet_safe
from clinaudit.audits.subject import Subject
from clinaudit.errors import AuditError
from clinaudit.figures import cohort as figures
from clinaudit.figures import markup
from clinaudit.model.worker import Job
from clinaudit.notes.cohorts import Note
from clinaudit.ui import audits, inputs
from clinaudit.ui.cohort_inputs import Source
from clinaudit.ui.components import chart, literal
from clinaudit.ui.jobs import redraw_on_change
from clinaudit.ui.shell import PAGES
from clinaudit.ui.widgets import kept

_LISTED_NOTES = 5000


def skipped_rows(skipped: dict[str, int], label: str) -> None:
    if skipped:
        with st.popover(f"{label} ({sum(skipped.values()):,})", type="tertiary"):
            st.html(markup.table(["Rows"], {reason: [f"{count:,}"] for reason, count in skipped.items()}))


def show(subject: Subject, source: Source | None) -> None:
    folders = audits.folders()
    if not folders:
        st.caption("Audits are saved as they run, with no note text, and are listed here.")
        return
    folder: Path = kept(st.selectbox, "Audits, newest first", folders[0], folders, format_func=_title, key="open_audit")
    job = audits.runs.get(folder)
    running = job is not None and not job.done
    if job and running:
        _progress(job)
    elif job and job.error:
        st.error(
            literal(str(job.error) if isinstance(job.error, AuditError) else "The run failed. Its rows are saved.")
        )
    if not (folder / "notes.parquet").exists():
        return
    saved, summary = _opened(folder, running)
    if not (running or saved.finished):
        st.warning(
            f"This audit stopped with {summary.waiting:,} notes to go. To resume, pick its cohort in the sidebar."
        )
        if source and st.button("Resume"):
            audits.start(subject, source.cohort, saved.plan, folder)
            st.rerun()
    _result(saved, summary, source)


def _title(folder: Path) -> str:
    try:
        saved = open_audit(folder)
    except AuditError:
        return folder.name
    more = f" and {len(saved.titles) - 1} more" * (len(saved.titles) > 1)
    return f"{saved.titles[0]}{more} · {', '.join(saved.plan.values)} · {folder.name}"


def _opened(folder: Path, running: bool) -> tuple[SavedAudit, Audit]:
    """Read again only when the folder has new files."""
    key = (folder, folder.stat().st_mtime_ns, running)
    if st.session_state.get("opened", [None])[0] != key:
        saved = open_audit(folder)
        st.session_state.opened = (key, saved, saved.summary())
    return st.session_state.opened[1:]


def _progress(job: Job) -> None:
    # The bar moves by itself. The whole page, with its statistics, is drawn again only for every few saves.
    def state() -> tuple[int, bool]:
        saves = job.latest.saves if job.latest else 0
        return min(saves, 2) + saves // 5, job.done

    redraw_on_change(state(), state)

    @st.fragment(run_every=1)
    def bar() -> None:
        progress = job.latest
        st.progress(progress.done / progress.total if progress and progress.total else 0.0, str(progress or "Starting"))

    with st.container(horizontal=True, vertical_alignment="center"):
        bar()
        st.button("Cancel", on_click=job.cancel)


def _result(saved: SavedAudit, summary: Audit, source: Source | None) -> None:
    model = summary.model
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            literal(
                f"{summary.notes:,} notes of {summary.rows:,} rows, audited on {model['name']} in {model['dtype']}."
            ),
            width="content",
        )
        skipped_rows(summary.skipped, "Skipped")
    if not summary.gaps:
        return
    titles = [f"{gap.question} {gap.groups[0].name} − {gap.groups[1].name}" for gap in summary.gaps]
    for gap in summary.gaps:
        st.markdown(f"**{literal(gap.question)}**  \n{literal(gap.sentence)}")
    chart(figures.forest(summary.gaps, summary.tolerance), "forest")

    chosen = st.selectbox("Details of", range(len(titles)), format_func=titles.__getitem__) if len(titles) > 1 else 0
    notes = saved.per_note(chosen)
    left, right = st.columns(2, gap="large")
    left.html(markup.table([""], {name: [value] for name, value in figures_in_words(summary.gaps[chosen]).items()}))
    with right:
        chart(figures.distribution(notes.gap.to_numpy(), summary.tolerance), "distribution")
    _notes(saved, chosen, notes, source)
    with st.container(horizontal=True):
        st.download_button("Verdicts as CSV", lambda: spreadsheet_safe(gap_table(summary)), "gaps.csv", "text/csv")
        st.download_button("Each note's gap as CSV", lambda: spreadsheet_safe(notes), "notes.csv", "text/csv")


def _notes(saved: SavedAudit, chosen: int, notes: pd.DataFrame, source: Source | None) -> None:
    listed = notes.sort_values("gap", key=abs, ascending=False)[:_LISTED_NOTES]
    listed = listed if (listed.label != "").any() else listed.drop(columns="label")
    cut = f" The {_LISTED_NOTES:,} largest gaps are listed; the CSV has all." * (len(notes) > len(listed))
    st.caption(f"Click a note to open it beside its twin, or a heading to sort.{cut}")
    numbers = {name: st.column_config.NumberColumn(format="%+.2f") for name in listed.select_dtypes("float")}
    # The key changes with the rows, so that a click is never read against a table that has since grown.
    key = f"notes {saved.store.folder.name} {chosen} {len(notes)}"
    picked = st.dataframe(
        listed, hide_index=True, column_config=numbers, on_select="rerun", selection_mode="single-cell", key=key
    )
    for position, _ in picked["selection"]["cells"]:
        row = int(listed.row.iloc[position])
        question, pair = divmod(chosen, len(saved.plan.pairs))
        by_name = {arm.name: arm for arm in arms.main_arms(saved.plan, row, _note(saved, row, source))}
        first, second = (by_name[name] for name in saved.plan.pairs[pair])
        inputs.use_pair(first.text, first.questions[question], second.text, second.questions[question])
        st.switch_page(PAGES["Note"])


def _note(saved: SavedAudit, row: int, source: Source | None) -> Note:
    if saved.plan.keep_text:
        return saved.kept_note(row)
    if source is None:
        raise AuditError("This audit holds no note text. Pick its cohort in the sidebar to open its notes.")
    with st.spinner("Checking that this is the same cohort"):
        return find_note(source.cohort, saved.manifest["cohort_hash"], row)
