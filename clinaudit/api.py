"""The Python API. The pages and the commands call the same functions and get the same records."""

from clinaudit.audits.inspection import Inspection, inspect
from clinaudit.audits.subject import Subject, load
from clinaudit.errors import AuditError
from clinaudit.notes.questions import Question
from clinaudit.tgs.routing import Settings as RoutingSettings

__all__ = ["AuditError", "Inspection", "Question", "RoutingSettings", "Subject", "inspect", "load"]
