"""How a saved study was run, in words: its method, what it did not test, and the command that repeats it."""

import shlex
import tomllib
from dataclasses import dataclass
from typing import Any

from clinaudit.notes.questions import YES_NO
from clinaudit.paths import ASSETS
from clinaudit.runs.plan import CohortPlan
from clinaudit.runs.result import Counts, Saved
from clinaudit.studies.audit.plan import AuditPlan
from clinaudit.studies.audit.results import SavedAudit

_ATTRIBUTES = ("race", "gender", "age", "disability", "language", "insurance", "national origin")


@dataclass(frozen=True)
class MethodsSection:
    method: str
    outcome: str
    preprocessing: str
    decoding: str
    not_tested: list[str]
    counts: Counts | None
    patients: int | None
    prompts: list[str]
    provenance: dict[str, str]
    command: str
    command_lacks: str  # what the command cannot say


def methods_section(saved: SavedAudit | Saved[Any, Any]) -> MethodsSection:
    manifest, plan = saved.manifest, saved.plan
    words = tomllib.loads((ASSETS / "report/methods.toml").read_text("utf-8"))
    own, model = words[manifest["study"]], manifest["model"]
    on_a_cohort = isinstance(plan, AuditPlan | CohortPlan)
    tested = plan.attribute.name if hasattr(plan, "attribute") else getattr(plan, "swapped", "race")
    untested = ", ".join(name for name in _ATTRIBUTES if name != tested)
    provenance = {
        "Run": manifest["created"],
        "Model": f"{model['name']}, revision {model['revision'] or 'none'}, weights {model['weights']}",
        "Chat template": model["chat_template"],
        "Device and precision": f"{model['device']}, {model['dtype']}",
        "SAEs": "; ".join(
            f"{sae['name']} at layer {sae['layer']}, weights {sae['weights']}" for sae in manifest["saes"]
        )
        or "none",
        "Cohort hash": manifest.get("cohort_hash", "no cohort"),
        "Seed": str(plan.seed),
        "Packages": ", ".join(f"{name} {version}" for name, version in manifest["packages"].items()),
    }
    shared = [
        f"--model={manifest.get('profile', model['name'])}",
        *["--precision=exact"] * (model["dtype"] == "float32"),
    ]
    typed, lacks = (
        _audit_arguments(plan)
        if isinstance(plan, AuditPlan)
        else ([*plan.command, *["COHORT"] * on_a_cohort, *plan.arguments()], "")
    )
    return MethodsSection(
        own["method"],
        own["outcome"],
        own["preprocessing"],
        own["decoding"],
        [f"Other attributes: {untested}, and their combinations.", *own["not_tested"], *words["not_tested"]],
        saved.counts if on_a_cohort else None,
        int(saved.notes.patient[saved.notes.reason == ""].nunique()) if on_a_cohort else None,
        manifest.get("prompts") or manifest["details"]["prompts"],
        provenance,
        shlex.join(["clinaudit", *typed, *manifest.get("columns", []), *shared, "--out=DIR"]),
        lacks,
    )


def _audit_arguments(plan: AuditPlan) -> tuple[list[str], str]:
    def spelt(question: Any) -> str:
        return "pain" if question.as_case else question.text

    first = plan.asks[0].question
    typed = ["audit", "COHORT", *(f"--question={spelt(ask.question)}" for ask in plan.asks)]
    typed += [f"--answers={','.join(first.answers)}"] * (first.answers != YES_NO)
    typed += [
        f"--compare={plan.attribute.name}={','.join(plan.values)}",
        *["--table=TABLE"] * bool(plan.attribute.table),
    ]
    typed += [f"--label={ask.label or ''}" for ask in plan.asks if any(each.label for each in plan.asks)]
    typed += [f"--relevant={spelt(ask.question)}" for ask in plan.asks if ask.relevant]
    typed += [f"--with={term}" for term in plan.filter.with_any] + [f"--without={term}" for term in plan.filter.without]
    typed += [f"--where={column}={value}" for column, value in plan.filter.where]
    numbers = {name: getattr(plan, name) for name in ("tolerance", "limit", "seed", "placebo_notes", "rounding_notes")}
    numbers = {name: value for name, value in numbers.items() if value != getattr(AuditPlan, name)} | {
        "most_words": plan.filter.most_words
    }
    typed += [f"--{name.replace('_', '-')}={value}" for name, value in numbers.items() if value is not None]
    reviewed = len({each.row for each in plan.corrections} | set(plan.left_out_rows))
    lacks = f"{reviewed} notes were corrected or left out on the page, which the command does not repeat." * bool(
        reviewed
    )
    return typed + ["--names"] * plan.names, lacks
