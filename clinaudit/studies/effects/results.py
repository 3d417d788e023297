"""The effects study's statistics."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit.runs.result import Counts, Saved
from clinaudit.stats import Interval, mean_of
from clinaudit.studies.effects.plan import EffectsPlan

EFFECT = np.dtype([("latent", "<u4"), ("effect", "<f4")])
CLEAN, CONTROL = "clean", "random directions"


@dataclass(frozen=True)
class LatentEffect:
    index: int
    race: bool
    gradient: Interval  # E in the first arm, on all notes
    part_of_gap: Interval  # that minus E in the second arm
    exact: Interval | None  # in the first arm, on the notes that were ablated exactly
    gradient_there: float | None  # the estimate on those same notes


@dataclass(frozen=True)
class Ablation:
    name: str
    fldd: Interval  # the mean of each note's, in the first arm
    absolute_change: Interval
    gap: Interval  # with both arms ablated


@dataclass(frozen=True)
class EffectsResult:
    counts: Counts
    question: str
    values: tuple[str, ...]
    harmful: str
    layer: int
    answer_mass: float
    gap: Interval
    latents: list[LatentEffect]
    exact_notes: int
    ablations: list[Ablation]


def unpacked(rows: pd.DataFrame, arm: int) -> pd.DataFrame:
    """One arm's gradient estimates, as a row for each note and active latent."""
    own = rows[(rows.run == CLEAN) & (rows.arm == arm)]
    found = [np.frombuffer(packed, EFFECT) for packed in own.effects]
    return pd.DataFrame(np.concatenate(found)).assign(row=np.repeat(own.row.to_numpy(), list(map(len, found))))


def strongest(rows: pd.DataFrame, count: int) -> list[int]:
    return unpacked(rows, 0).groupby("latent").effect.sum().abs().nlargest(count).index.tolist()


class SavedEffects(Saved[EffectsPlan, EffectsResult]):
    plan_type, result_type = EffectsPlan, EffectsResult

    def summarise(self) -> EffectsResult:
        rows, plan, race = self.rows, self.plan, self.details["race"]
        margins = rows.pivot(index="row", columns=["run", "arm"], values="margin")
        patients, clean = self.notes.patient[margins.index], margins[CLEAN]
        listed = list(dict.fromkeys([*strongest(rows, plan.top), *race]))
        first, second = (
            own[own.latent.isin(listed)]
            .pivot(index="row", columns="latent", values="effect")
            .reindex(margins.index, columns=listed)
            .fillna(0)
            for own in (unpacked(rows, 0), unpacked(rows, 1))
        )

        latents, exact = [], pd.Series(dtype=float)
        for i in listed:
            if str(i) in margins:
                exact = (plan.sign * (clean[0] - margins[str(i), 0])).dropna()
            checked = (
                (mean_of(exact, patients[exact.index]), float(first[i][exact.index].mean()))
                if len(exact)
                else (None, None)
            )
            latents.append(
                LatentEffect(
                    i, i in race, mean_of(first[i], patients), mean_of(first[i] - second[i], patients), *checked
                )
            )
        ablations = [
            Ablation(
                name,
                mean_of(1 - own[0][clean[0] != 0] / clean[0][clean[0] != 0], patients[clean[0] != 0]),
                mean_of((own[0] - clean[0]).abs(), patients),
                mean_of(own[0] - own[1], patients),
            )
            for name in self.details["ablations"]
            for own in [margins[name]]
        ]
        return EffectsResult(
            self.counts,
            plan.asked.text,
            plan.values,
            plan.asked.answers[plan.sign < 0],
            self.details["layer"],
            float(rows.mass[rows.run == CLEAN].mean()),
            mean_of(clean[0] - clean[1], patients),
            latents,
            len(exact),
            ablations,
        )
