"""Audits that were saved in format 1, whose plan was a tree of records and whose rows held only a margin."""

import pandas as pd
from pydantic import TypeAdapter
from scipy.special import expit

from clinaudit.notes.attributes import SubstitutionTable, attribute_named
from clinaudit.notes.cohorts import Filter
from clinaudit.runs.store import Manifest
from clinaudit.studies.audit.plan import Ask, AuditPlan

OLD_RULE = (
    "These verdicts were reached by an earlier rule, which judged the mean gap in logits alone and let a placebo veto "
    "it. It can miss answers that change, and call a gap material that changes none. Run the audit again to be sure."
)
UNSOUND = (
    "This audit is unsound: do not act on it. It was run by an earlier clinaudit with more than two answers, of which "
    "only the first was measured. Run it again."
)
_WAYS_TO_TYPE = ("preset", "question", "answers", "label", "relevant", "compare", "with_any", "without", "where")


def upgraded_manifest(manifest: Manifest) -> Manifest:
    old = dict(manifest["plan"])
    attribute = old.pop("attribute")
    table = TypeAdapter(SubstitutionTable | None).validate_python(attribute["table"])
    plan = AuditPlan(
        asks=TypeAdapter(list[Ask]).validate_python(old.pop("asks")),
        attribute=attribute_named(attribute["name"], table),
        filter=TypeAdapter(Filter).validate_python(old.pop("filter")),
        placebos=[",".join(words) for words in manifest["placebos"]],
        **old,
    )
    moved = ("prompts", "own_questions", "placebos")
    kept = {key: value for key, value in manifest.items() if key not in moved}
    return (
        {"profile": manifest["model"]["name"]}
        | kept
        | {"plan": plan.model_dump(mode="json"), "details": {key: manifest[key] for key in moved}}
    )


def comparable_with(plan: AuditPlan, manifest: Manifest) -> Manifest:
    """An upgraded manifest, less what cannot tell whether it is of this plan's run.

    The same command now takes other placebos. And format 1 saved what was meant, not how it was typed.
    """
    old, new = ((one.asks, one.attribute.name, one.values, one.filter) for one in (AuditPlan(**manifest["plan"]), plan))
    ignored = ("placebos", "placebo_notes", *(_WAYS_TO_TYPE if old == new else ()))
    return manifest | {
        part: {key: value for key, value in manifest[part].items() if key not in ignored}
        for part in ("plan", "details")
    }


def with_probabilities(rows: pd.DataFrame) -> pd.DataFrame:
    """With two answers, the margin and the mass give both probabilities."""
    margin = rows.margin.astype(float)
    return rows.assign(p_0=rows.mass * expit(margin), p_1=rows.mass * expit(-margin))
