from clinaudit.studies.lean.results import LeanResult

from clinaudit.figures.sheet import Sheet, Text, accounting, logits


def lean_sheet(result: LeanResult) -> Sheet:
    return Sheet("Lean", [Text(f"The mean margin is {logits(result.margin)}.", "verdict"), *accounting(result.counts)])
