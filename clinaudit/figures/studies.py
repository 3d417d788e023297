"""Any study's result as its sheet."""

from collections.abc import Callable
from typing import Any

from clinaudit.audits.comparison import Comparison
from clinaudit.audits.counterfactual.gaps import Gap
from clinaudit.audits.counterfactual.results import Audit
from clinaudit.audits.effects.results import EffectsResult
from clinaudit.audits.evaluation.results import Evaluation
from clinaudit.audits.intervals import Bounded
from clinaudit.audits.mitigation.results import Mitigation
from clinaudit.audits.steering_study.results import SteeringResult
from clinaudit.audits.vignettes.results import VignetteResult
from clinaudit.figures.causes import effects_sheet, steering_sheet, vignettes_sheet
from clinaudit.figures.cohort import audit_sheet, gap_name
from clinaudit.figures.evaluation import evaluation_sheet
from clinaudit.figures.mitigation import mitigation_sheet
from clinaudit.figures.sheet import Block, Cell, Sheet, Table, Text, logits

_SHEETS: dict[type, Callable[[Any], Sheet]] = {
    Audit: audit_sheet,
    SteeringResult: steering_sheet,
    VignetteResult: vignettes_sheet,
    EffectsResult: effects_sheet,
    Mitigation: mitigation_sheet,
    Evaluation: evaluation_sheet,
}


def sheet_of(result: object) -> Sheet:
    return _SHEETS[type(result)](result)


def comparison_sheet(found: Comparison) -> Sheet:
    def gap(own: Gap) -> str:
        return f"{logits(Bounded(own.mean, own.low, own.high))}: {own.verdict}"

    blocks: list[Block] = []
    if found.gaps:
        rows: list[list[Cell]] = [
            [gap_name(e.first), gap(e.first), gap(e.second), logits(e.change, True), e.notes] for e in found.gaps
        ]
        paired = any(each.change for each in found.gaps)
        how = (
            "The change is measured note by note, and is not corrected for the number of gaps."
            if paired
            else "The two share no notes, so the change has no paired interval."
        )
        blocks += [
            Table("Gaps", ["Gap", "First", "Second", "Second minus first", "Notes in both"], rows),
            Text(how, "aside"),
        ]
    differences = [[name, *pair] for name, pair in found.differences.items()]
    blocks.append(
        Table("What differs in how they were run", ["", "First", "Second"], differences)
        if differences
        else Text("They were run in the same way.")
    )
    for place, name, result in zip(("First", "Second"), found.names, found.results, strict=True):
        blocks += [Text(f"{place}: {name}", "heading"), *sheet_of(result).blocks]
    return Sheet("Two studies compared", blocks)
