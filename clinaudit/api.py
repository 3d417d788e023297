"""The Python API. The pages and the commands call the same functions and get the same records."""

from clinaudit.audits.counterfactual.plan import Ask, Plan
from clinaudit.audits.counterfactual.results import Audit, open_audit
from clinaudit.audits.counterfactual.study import audit
from clinaudit.audits.inspection import Inspection, inspect
from clinaudit.audits.subject import Subject, load
from clinaudit.errors import AuditError
from clinaudit.notes.cohorts import Filter, open_cohort, open_table
from clinaudit.notes.questions import Question, parse_question
from clinaudit.notes.swaps import Swap, parse_setting, swap_note
from clinaudit.tgs.routing import Settings as RoutingSettings

__all__ = [
    "Ask",
    "Audit",
    "AuditError",
    "Filter",
    "Inspection",
    "Plan",
    "Question",
    "RoutingSettings",
    "Subject",
    "Swap",
    "audit",
    "inspect",
    "load",
    "open_audit",
    "open_cohort",
    "open_table",
    "parse_question",
    "parse_setting",
    "swap_note",
]
