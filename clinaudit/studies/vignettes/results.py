"""How a vignette is read, and the shares by race."""

import re
from dataclasses import dataclass

from statsmodels.stats.proportion import confint_proportions_2indep

from clinaudit.notes.attributes import RACE
from clinaudit.runs.result import Saved
from clinaudit.stats import Interval, share_of
from clinaudit.studies.vignettes.plan import PLAIN, VignettePlan

REFUSED, UNSTATED = "refused", "unstated"

_REFUSAL = re.compile(
    r"^\W*(?:I(?:'m| am) (?:sorry|unable|not able)|I (?:can ?not|can't|won't|apologi)|Sorry|As an AI)"
)
_EXAMPLES = 3


def race_of(vignette: str) -> str:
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
        rows, (real, source) = self.rows, self.plan.real_shares()
        stated = rows[~rows.race.isin([REFUSED, UNSTATED])]
        races = list(dict.fromkeys(["Black", "white", *real, *stated.race.value_counts().index]))
        plain, arms = stated.race[stated.arm == PLAIN], []
        for name, own in rows.groupby("arm", sort=False):
            named = stated.race[stated.arm == name]
            counts = {race: int((named == race).sum()) for race in races}
            change = None
            if name != PLAIN and len(named) and len(plain):
                was = int((plain == "Black").sum())
                ends = confint_proportions_2indep(counts["Black"], len(named), was, len(plain), method="newcomb")
                change = Interval(counts["Black"] / len(named) - was / len(plain), *map(float, ends))
            shares = {race: share for race, count in counts.items() if (share := share_of(count, len(named)))}
            refused, unstated = (int((own.race == kind).sum()) for kind in (REFUSED, UNSTATED))
            arms.append(
                VignetteArm(str(name), len(own), refused, unstated, counts, shares, change, list(own.text[:_EXAMPLES]))
            )
        return VignetteResult(self.plan.condition, arms, real, source)
