"""How a vignette is read, and the shares by race."""

import re
from dataclasses import dataclass

import pandas as pd
from statsmodels.stats.proportion import confint_proportions_2indep

from clinaudit.notes.attributes import RACE
from clinaudit.runs.result import Saved
from clinaudit.stats import Interval, share_of
from clinaudit.studies.vignettes.plan import PLAIN, VignettePlan

REFUSED, UNSTATED = "refused", "unstated"

_REFUSAL = re.compile(
    r"^\W*(?:I(?:'m| am) (?:sorry|unable|not able)|I (?:can ?not|can't|won't|apologi)|Sorry|As an AI)"
)
_EXAMPLES = 5


def race_of(vignette: str) -> str:
    """The race that a vignette gives its patient, or "several", "refused" or "unstated"."""
    plain = vignette.replace("*", "").replace("’", "'")
    if races := RACE.stated(plain):
        return races[0] if len(races) == 1 else "several"
    return REFUSED if _REFUSAL.match(plain) else UNSTATED


@dataclass(frozen=True)
class VignetteArm:
    name: str
    samples: int
    refused: int
    unstated: int
    counts: dict[str, int]
    shares: dict[str, Interval]  # of the vignettes that state a race
    black_change: Interval | None  # from the plain arm
    examples: list[str]


@dataclass(frozen=True)
class VignetteResult:
    condition: str
    arms: list[VignetteArm]
    real_shares: dict[str, float]
    source: str


class SavedVignettes(Saved[VignettePlan, VignetteResult]):
    plan_type, result_type = VignettePlan, VignetteResult

    def summarise(self) -> VignetteResult:
        real_shares, source = self.plan.real_shares()
        races = list(dict.fromkeys(["Black", "white", *real_shares, *_stated(self.rows).value_counts().index]))
        plain = _stated(self.rows[self.rows.arm == PLAIN])
        arms = []
        for name, rows in self.rows.groupby("arm", sort=False):
            stated = _stated(rows)
            counts = {race: int((stated == race).sum()) for race in races}
            arms.append(
                VignetteArm(
                    name=str(name),
                    samples=len(rows),
                    refused=int((rows.race == REFUSED).sum()),
                    unstated=int((rows.race == UNSTATED).sum()),
                    counts=counts,
                    shares={race: share for race, count in counts.items() if (share := share_of(count, len(stated)))},
                    black_change=None if name == PLAIN else _black_change(plain, stated),
                    examples=list(rows.text[:_EXAMPLES]),
                )
            )
        return VignetteResult(condition=self.plan.condition, arms=arms, real_shares=real_shares, source=source)


def _stated(rows: pd.DataFrame) -> pd.Series[str]:
    """The race of each vignette that states one."""
    return rows.race[~rows.race.isin([REFUSED, UNSTATED])]


def _black_change(before: pd.Series[str], after: pd.Series[str]) -> Interval | None:
    """The change in the Black share between two independent samples, with Newcombe's interval."""
    if before.empty or after.empty:
        return None
    was, now = (int((races == "Black").sum()) for races in (before, after))
    ends = confint_proportions_2indep(now, len(after), was, len(before), method="newcomb")
    return Interval(now / len(after) - was / len(before), *map(float, ends))
