"""The user's edit beside its controls, as a job."""

from clinaudit.inspection.controls import ControlledReadings, run_with_controls
from clinaudit.inspection.reading import read
from clinaudit.scheduler import Priority
from clinaudit.ui.server.jobs import follow
from clinaudit.ui.session import Session


def run_edit(session: Session) -> ControlledReadings | None:
    """The result so far. None with no edit, and until the first pass is done."""
    choices, jobs = session.choices, session.jobs
    if not session.edits:
        return None
    # The routing settings matter here only in which answer the margins are for.
    margin_for = read(session.readout(), session.question.answers, choices.routing).margin_for
    key = (session.edits, choices.controls, margin_for)
    steps = run_with_controls(
        session.subject, session.note, session.question, session.edits, choices.controls, choices.routing
    )
    job = jobs.find("controls", key) or jobs.start("controls", key, steps, Priority.REQUESTED)
    follow(job)
    return job.latest
