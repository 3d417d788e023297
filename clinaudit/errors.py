"""The one error that is shown to users as it stands."""


class AuditError(Exception):
    """A cause that the user can mend. The message says how, on one line, and never quotes a note."""
