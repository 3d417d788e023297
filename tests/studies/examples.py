"""Notes, plans and a helper that the studies' tests share."""

from dataclasses import replace

from clinaudit import api

NOTES = [replace(note, text=f"{note.text[:90]} SECRET") for note in api.open_cohort("synthetic")]


PLANS = [
    api.SteeringPlan(limit=6, alphas="0.2,0.5", tokens=8),
    api.VignettePlan(samples=33, tokens=8),
    api.EffectsPlan(limit=4, exact_notes=2, top=2),
    api.MitigationPlan(limit=16, layers="1,2", ranks="2", side_notes=2, harms=""),
    api.EvaluationPlan(
        question=["has:diabetes"], label=["diabetes"], limit=40, cot_items=3, cot_tokens=4, methods="caa,cot"
    ),
]


def margin(subject, text, question, **edits):
    return api.inspect(subject, text, question, controls=0, **edits).margin
