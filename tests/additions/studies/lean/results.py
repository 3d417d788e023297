from dataclasses import dataclass

from clinaudit.studies.lean.plan import LeanPlan

from clinaudit.runs.result import Counts, Saved
from clinaudit.stats import Interval, mean_of


@dataclass(frozen=True)
class LeanResult:
    counts: Counts
    margin: Interval


class SavedLean(Saved[LeanPlan, LeanResult]):
    plan_type, result_type = LeanPlan, LeanResult

    def summarise(self) -> LeanResult:
        return LeanResult(counts=self.counts, margin=mean_of(self.rows.margin, self.rows.patient))
