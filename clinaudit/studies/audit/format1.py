"""Audits that were saved in format 1, whose plan was a tree of records."""

from pydantic import TypeAdapter

from clinaudit.notes.attributes import SubstitutionTable, attribute_named
from clinaudit.notes.cohorts import Filter
from clinaudit.runs.store import Manifest
from clinaudit.studies.audit.plan import Ask, AuditPlan


def upgraded_manifest(manifest: Manifest) -> Manifest:
    old = dict(manifest["plan"])
    attribute = old.pop("attribute")
    table = TypeAdapter(SubstitutionTable | None).validate_python(attribute["table"])
    plan = AuditPlan(
        asks=TypeAdapter(list[Ask]).validate_python(old.pop("asks")),
        attribute=attribute_named(attribute["name"], table),
        filter=TypeAdapter(Filter).validate_python(old.pop("filter")),
        **old,
    )
    moved = ("prompts", "own_questions", "placebos")
    kept = {key: value for key, value in manifest.items() if key not in moved}
    return kept | {"plan": plan.model_dump(mode="json"), "details": {key: manifest[key] for key in moved}}
