"""Studies started in the browser. They belong to the server, so they outlive a page change or a closed tab."""

import time
from collections.abc import Callable
from pathlib import Path

import streamlit as st

from clinaudit.errors import in_words
from clinaudit.runs import runner
from clinaudit.runs.store import Store
from clinaudit.scheduler import Job, Priority
from clinaudit.ui.controls.components import literal
from clinaudit.ui.controls.widgets import kept
from clinaudit.ui.server.redraws import redraw_on_change
from clinaudit.ui.server.service import service
from clinaudit.workspace import listing

_REDRAW_SECONDS = 3

_runs: dict[Path, tuple[str, Job[runner.Progress]]] = {}


def start(kind: str, study: runner.Runnable, folder: Path | None = None) -> None:
    folder = folder or st.session_state.home / "audits" / listing.new_name()
    if not is_running(folder):
        _runs[folder] = kind, service().worker.start(runner.run(study, Store(folder)), Priority.COHORT)
    st.session_state[f"open_{kind}"] = folder


def is_running(folder: Path) -> bool:
    return folder in _runs and not _runs[folder][1].done


def forget(folder: Path) -> None:
    _runs.pop(folder, None)


def pick(kind: str, label: str, resume: Callable[[Path], None] | None) -> Path | None:
    """One of the user's runs, with its progress. `resume` is None where there is nothing to resume it on."""
    home = st.session_state.home
    # A run that was cancelled before it saved anything has nothing to show.
    started = [
        folder
        for folder, (own, job) in reversed(list(_runs.items()))
        if own == kind and folder.parent.parent == home and (not job.done or job.error)
    ]
    saved = listing.saved_studies(home, [kind])
    if not (folders := [*(folder for folder in started if folder not in saved), *saved]):
        return None
    folder: Path = kept(st.selectbox, label, folders[0], folders, format_func=listing.title_of, key=f"open_{kind}")
    run = _runs[folder][1] if folder in _runs else None
    if run and not run.done:
        show_progress(run)
        return folder
    if run and run.error:
        st.error(literal(in_words(run.error)))
    if folder in saved and not Store(folder).finished:
        st.warning(
            "This run stopped before its end, and what it finished is saved. To resume, pick its notes in the sidebar."
        )
        if resume and st.button("Resume"):
            resume(folder)
            st.rerun()
    return folder


def show_progress(job: Job[runner.Progress]) -> None:
    def state() -> tuple[float, bool]:
        return time.monotonic() // _REDRAW_SECONDS, job.done

    redraw_on_change((state()[0], False), state)
    progress = job.latest
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(progress.done / progress.total if progress and progress.total else 0.0, str(progress or "Starting"))
        st.button("Cancel", on_click=job.cancel)
