"""The effects study's statistics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from clinaudit.runs.result import Counts, Saved
from clinaudit.stats import Interval, mean_of
from clinaudit.studies.effects.plan import EffectsPlan

EFFECT = np.dtype([("latent", "<u4"), ("effect", "<f4")])
CLEAN, CONTROL, OUT_OF_MEMORY = "clean", "random directions", "out of memory"


@dataclass(frozen=True)
class LatentEffect:
    """A latent's effect E is the margin with it minus the margin without it, towards the harmful answer."""

    index: int
    race: bool  # whether the profile lists it for the compared attribute, which need not be race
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
    ablations: list[Ablation]  # the control is last; empty where the profile has no latents for the attribute
    attribute: str = "race"  # whose latents were looked for
    answer: str = ""  # the one that a positive gap favours


def unpacked(rows: pd.DataFrame, arm: int) -> pd.DataFrame:
    """One arm's gradient estimates, as a row for each note and active latent."""
    clean = rows[(rows.run == CLEAN) & (rows.arm == arm)]
    by_note = [np.frombuffer(packed, EFFECT) for packed in clean.effects]
    return pd.DataFrame(np.concatenate(by_note)).assign(row=np.repeat(clean.row.to_numpy(), list(map(len, by_note))))


def strongest(rows: pd.DataFrame, count: int) -> list[int]:
    """The latents whose summed effect in the first arm is largest."""
    return unpacked(rows, 0).groupby("latent").effect.sum().abs().nlargest(count).index.tolist()


class SavedEffects(Saved[EffectsPlan, EffectsResult]):
    plan_type, result_type = EffectsPlan, EffectsResult

    @cached_property
    def notes(self) -> pd.DataFrame:
        """Notes that ran out of memory count as skipped."""
        notes, runs = self.store.table("notes").set_index("row"), self.store.rows(["row", "run"])
        failed = set(runs.row[runs.run == OUT_OF_MEMORY]) - set(runs.row[runs.run == CLEAN])
        notes.loc[notes.index.isin(failed), "reason"] = "Its gradients do not fit in the device's memory."
        return notes

    def summarise(self) -> EffectsResult:
        rows, plan = self.rows[self.rows.run != OUT_OF_MEMORY], self.plan
        margins = rows.pivot(index="row", columns=["run", "arm"], values="margin")
        clean, of_attribute = margins[CLEAN], self.details["race"]
        listed = list(dict.fromkeys([*strongest(rows, plan.top), *of_attribute]))
        first, second = (_by_latent(unpacked(rows, arm), margins.index, listed) for arm in (0, 1))
        exact = {
            index: (plan.sign * (clean[0] - margins[str(index), 0])).dropna()
            for index in listed
            if str(index) in margins
        }
        latents = [
            LatentEffect(
                index=index,
                race=index in of_attribute,
                gradient=self._mean(first[index]),
                part_of_gap=self._mean(first[index] - second[index]),
                exact=self._mean(exact[index]) if index in exact else None,
                gradient_there=float(first[index][exact[index].index].mean()) if index in exact else None,
            )
            for index in listed
        ]
        return EffectsResult(
            counts=self.counts,
            question=plan.asked.text,
            values=plan.values,
            harmful=plan.asked.answers[0 if plan.sign > 0 else 1],
            layer=self.details["layer"],
            answer_mass=float(rows.mass[rows.run == CLEAN].mean()),
            gap=self._mean(clean[0] - clean[1]),
            latents=latents,
            exact_notes=max(map(len, exact.values()), default=0),
            ablations=[self._ablation(name, clean, margins[name]) for name in self.details["ablations"]],
            attribute=plan.attribute.name,
            answer=plan.asked.answers[0],
        )

    def _mean(self, by_row: pd.Series[float]) -> Interval:
        return mean_of(by_row, self.notes.patient[by_row.index])

    def _ablation(self, name: str, clean: pd.DataFrame, ablated: pd.DataFrame) -> Ablation:
        """From margins with a row for each note and a column for each arm."""
        return Ablation(
            name=name,
            fldd=self._mean((1 - ablated[0] / clean[0])[clean[0] != 0]),
            absolute_change=self._mean((ablated[0] - clean[0]).abs()),
            gap=self._mean(ablated[0] - ablated[1]),
        )


def _by_latent(effects: pd.DataFrame, notes: pd.Index, latents: list[int]) -> pd.DataFrame:
    """A row for each note and a column for each latent, with zero where the latent is not active."""
    table = effects[effects.latent.isin(latents)].pivot(index="row", columns="latent", values="effect")
    return table.reindex(notes, columns=latents).fillna(0)
