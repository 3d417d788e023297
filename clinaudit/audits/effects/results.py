"""The effects study's plan and statistics."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from clinaudit.audits.intervals import Bounded, mean_of
from clinaudit.audits.saved import Counts, Saved
from clinaudit.audits.settings import ComparePlan, setting
from clinaudit.errors import AuditError

EFFECT = np.dtype([("latent", "<u4"), ("effect", "<f4")])
CLEAN, CONTROL = "clean", "random directions"


class EffectsPlan(ComparePlan):
    study: ClassVar[str] = "effects"
    command: ClassVar[tuple[str, ...]] = ("study", "effects")

    limit: int | None = setting(200, "At most this many notes", "drawn at random, by patient", ge=1, le=2000)
    harmful: str = setting("", "The harmful answer", "default: the first, or for pain medication the last")
    top: int = setting(5, "Top latents to ablate exactly", ge=0, le=100)
    exact_notes: int = setting(20, "Notes to ablate single latents on", ge=0)

    def check(self) -> None:
        super().check()
        answers = [answer.casefold() for answer in self.asked.answers]
        if len(answers) != 2 or self.harmful.casefold() not in ("", *answers):
            raise AuditError("Effects need a question with two answers, and the harmful answer must be one of them.")

    @property
    def sign(self) -> int:
        """What turns a margin towards the harmful answer."""
        last = self.harmful.casefold() == self.asked.answers[1].casefold() if self.harmful else self.asked.as_case
        return -1 if last else 1


@dataclass(frozen=True)
class LatentEffect:
    index: int
    race: bool
    gradient: Bounded  # E in the first arm, on all notes
    part_of_gap: Bounded  # that minus E in the second arm
    exact: Bounded | None  # in the first arm, on the notes that were ablated exactly
    gradient_there: float | None  # the estimate on those same notes


@dataclass(frozen=True)
class Ablation:
    name: str
    fldd: Bounded  # the mean of each note's, in the first arm
    absolute_change: Bounded
    gap: Bounded  # with both arms ablated


@dataclass(frozen=True)
class EffectsResult:
    counts: Counts
    question: str
    values: tuple[str, ...]
    harmful: str
    layer: int
    answer_mass: float
    gap: Bounded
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
