"""Studies started in the browser. They belong to the server, so they outlive a page change or a closed tab."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from clinaudit.errors import in_words
from clinaudit.runs import runner
from clinaudit.runs.store import Store
from clinaudit.scheduler import Job
from clinaudit.ui.controls.components import literal
from clinaudit.ui.controls.widgets import kept
from clinaudit.ui.server import off_device
from clinaudit.ui.server.redraws import redraw_on_change
from clinaudit.ui.server.service import service
from clinaudit.workspace import listing

_REDRAW_SECONDS = 3


@dataclass(frozen=True)
class _Run:
    kind: str
    request: Hashable
    job: Job[runner.Progress]


_runs: dict[Path, _Run] = {}
_launched: list[Job[runner.Progress]] = []


def start(kind: str, study: runner.Runnable, folder: Path | None = None, request: Hashable = None) -> None:
    """Start a run, or resume the one in `folder`, and open it on the page.

    `request` stands for the plan and the notes. While an equal request is running, a second click only opens that.
    """
    if folder is None and request is not None:
        same = (folder for folder, run in _users_runs(kind).items() if run.request == request and not run.job.done)
        folder = next(same, None)
    folder = folder or st.session_state.home / "audits" / listing.new_name()
    if not is_running(folder):
        _runs[folder] = _Run(kind=kind, request=request, job=launch(study, folder))
    st.session_state[f"open_{kind}"] = folder


def launch(study: runner.Runnable, folder: Path) -> Job[runner.Progress]:
    """Run a study in the background, without listing it among the user's runs."""
    job = off_device.start_run(service().worker, runner.run(study, Store(folder)))
    _launched[:] = [*(earlier for earlier in _launched if not earlier.done), job]
    return job


def any_running() -> bool:
    return not all(job.done for job in _launched)


def _users_runs(kind: str) -> dict[Path, _Run]:
    """Newest first."""
    home = st.session_state.home
    everyones = reversed(list(_runs.items()))
    return {folder: run for folder, run in everyones if run.kind == kind and folder.parent.parent == home}


def is_running(folder: Path) -> bool:
    return folder in _runs and not _runs[folder].job.done


def forget(folder: Path) -> None:
    _runs.pop(folder, None)


def pick(kind: str, label: str, resume: Callable[[Path], None] | None) -> Path | None:
    """One of the user's runs, with its progress. `resume` is None where there is nothing to resume it on."""
    # A run that was cancelled before it saved anything has nothing to show.
    started = [folder for folder, run in _users_runs(kind).items() if not run.job.done or run.job.error]
    saved = listing.saved_studies(st.session_state.home, [kind])
    if not (folders := [*(folder for folder in started if folder not in saved), *saved]):
        return None
    folder: Path = kept(st.selectbox, label, folders[0], folders, format_func=listing.title_of, key=f"open_{kind}")
    job = _runs[folder].job if folder in _runs else None
    if job and not job.done:
        show_progress(job)
        return folder
    if job and job.error:
        st.error(literal(in_words(job.error)))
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
