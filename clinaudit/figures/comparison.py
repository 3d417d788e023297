"""Two saved studies side by side, as a sheet."""

from clinaudit.figures.sheet import Block, Cell, Sheet, Table, Text, logits
from clinaudit.figures.studies import sheet_of
from clinaudit.figures.studies.audit import gap_name
from clinaudit.stats import Interval
from clinaudit.studies.audit.gaps import Gap
from clinaudit.workspace.comparison import StudyComparison


def comparison_sheet(found: StudyComparison) -> Sheet:
    def gap(own: Gap) -> str:
        return f"{logits(Interval(own.mean, own.low, own.high))}: {own.verdict}"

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
