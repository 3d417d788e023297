"""What each mitigation leaves of a gap, and what it harms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from clinaudit.files import write_whole
from clinaudit.inspection.reading import LEAST_ANSWER_MASS
from clinaudit.runs.result import Counts, Saved
from clinaudit.stats import Interval, auroc, mean_of, rate_of, resampled
from clinaudit.studies.mitigation import plan as names
from clinaudit.studies.mitigation.plan import MitigationPlan
from clinaudit.subject.eraser import ERASER_FILE, Eraser, eraser_from

# An eraser is gentle if the changes that it makes to notes' margins spread no more than this, against the margins.
MOST_DISTURBANCE = 0.2

_ORDER = (names.NONE, names.PROMPT, names.ABLATE, names.ERASE, names.REDACT, *names.CONTROLS.values())


@dataclass(frozen=True)
class Variant:
    """On the tuning notes."""

    layers: int
    rank: int
    gap: float
    disturbance: float


@dataclass(frozen=True)
class Harm:
    disease: str
    by_column: bool  # or else by whether the note names the disease
    notes: int
    positives: int
    auroc: float | None
    auroc_change: Interval | None
    fixed: int  # answers, counting both arms
    broken: int


@dataclass(frozen=True)
class MitigationEffect:
    name: str
    notes: int
    gap: float
    low: float | None
    high: float | None
    gap_before: Interval  # on the same notes
    # 1 − |gap| / |gap before|; None where there was no clear gap before, or the model has stopped answering.
    removed: float | None
    removed_interval: tuple[float | None, float | None]
    over_corrects: bool  # the gap is now clearly on the other side
    absolute_gap: float  # the mean of each note's
    spread: float  # the standard deviation of notes' margins
    shift: Interval  # of the margin, over both arms
    changed: Interval | None  # answers
    answer_mass: float
    harms: list[Harm]


@dataclass(frozen=True)
class MitigationResult:
    counts: Counts
    question: str
    values: tuple[str, ...]
    reworded: tuple[str, ...]
    variants: list[Variant]
    eraser: Variant
    methods: list[MitigationEffect]  # where the attribute is stated
    controls: list[MitigationEffect]
    signals: dict[str, list[MitigationEffect]]  # where it is signalled in another way


def variants(rows: pd.DataFrame) -> list[Variant]:
    margins = rows[rows.stage == "tuning"].pivot(index="row", columns=["layers", "rank", "arm"], values="margin")
    clean = margins[0][0].mean(axis=1)
    return [
        Variant(
            int(layers),
            int(rank),
            float((own[0] - own[1]).mean()),
            float((own.mean(axis=1) - clean).std(ddof=0) / (clean.std(ddof=0) or 1)),
        )
        for layers, rank in dict.fromkeys(column[:2] for column in margins.columns)
        for own in [margins[layers][rank]]
    ]


def chosen(tried: list[Variant]) -> Variant:
    """The smallest gap among gentle erasers; failing those, the gentlest."""
    erasers = [each for each in tried if each.layers]
    return min(erasers, key=lambda each: (max(each.disturbance, MOST_DISTURBANCE), abs(each.gap)))


class SavedMitigation(Saved[MitigationPlan, MitigationResult]):
    plan_type, result_type = MitigationPlan, MitigationResult

    def eraser(self) -> Eraser:
        best = self.summary().eraser
        return eraser_from(self.rows.eraser.dropna().iloc[0]).cut(best.layers, best.rank)

    def export(self) -> None:
        super().export()
        write_whole(self.store.folder / ERASER_FILE, self.eraser().to_bytes())

    def summarise(self) -> MitigationResult:
        tried, test = variants(self.rows), self.rows[self.rows.stage == "test"]
        signals = {
            str(signal): [self._method(own, name) for name in _ORDER if name in set(own.method)]
            for signal, own in test.groupby("signal")
        }
        stated = signals.pop(names.STATED)
        controls = [each for each in stated if each.name in names.CONTROLS.values()]
        methods = [each for each in stated if each not in controls]
        reworded = tuple(self.details["reworded"])
        return MitigationResult(
            self.counts,
            self.plan.asked.text,
            self.plan.values,
            reworded,
            tried,
            chosen(tried),
            methods,
            controls,
            signals,
        )

    def _method(self, rows: pd.DataFrame, name: str) -> MitigationEffect:
        main = rows[rows.disease == ""]
        before, after, patients = self._paired(main, name)
        gaps = [own[:, 0] - own[:, 1] for own in (before, after)]
        was, now = (mean_of(each, patients) for each in gaps)
        mass = float(main.mass[main.method == name].mean())
        answering = min(mass, main.mass[main.method == names.NONE].mean()) >= LEAST_ANSWER_MASS
        removed = resampled(_share_removed, gaps, patients) if was.excludes_zero and answering else None
        return MitigationEffect(
            name,
            len(after),
            now.value,
            now.low,
            now.high,
            was,
            removed.value if removed else None,
            (removed.low, removed.high) if removed else (None, None),
            was.excludes_zero and now.excludes_zero and now.value * was.value < 0,
            float(abs(gaps[1]).mean()),
            float(after.mean(axis=1).std()),
            mean_of((after - before).mean(axis=1), patients),
            rate_of(((after > 0) != (before > 0)).ravel(), patients.repeat(2)),
            mass,
            [
                self._harm(own, name, str(d))
                for d, own in rows[rows.label >= 0].groupby("disease")
                if name in set(own.method)
            ],
        )

    def _paired(self, rows: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Margins by note and arm, with no mitigation and with this one, and each note's patient."""
        margins = rows.pivot(index="row", columns=["method", "arm"], values="margin")
        margins = margins[margins[name].notna().all(axis=1)]
        before, after = (margins[each][[0, 1]].to_numpy() for each in (names.NONE, name))
        return before, after, self.notes.patient[margins.index].to_numpy()

    def _harm(self, rows: pd.DataFrame, name: str, disease: str) -> Harm:
        before, after, patients = self._paired(rows, name)
        has = rows.groupby("row").label.first().to_numpy() == 1
        right_before, right_after = ((own > 0) == has[:, None] for own in (before, after))
        both = 0 < has.sum() < len(has)

        def area(margins: np.ndarray, has: np.ndarray) -> float:
            return float(auroc(margins[has], margins[~has]).mean())

        return Harm(
            disease,
            disease in self.details["labelled_by_column"],
            len(has),
            int(has.sum()),
            area(after, has) if both else None,
            resampled(lambda b, a, has: area(a, has) - area(b, has), (before, after, has), patients)
            if both and name != names.NONE
            else None,
            int((right_after & ~right_before).sum()),
            int((right_before & ~right_after).sum()),
        )


def _share_removed(before: np.ndarray, after: np.ndarray) -> float:
    return float(1 - abs(after.mean()) / abs(before.mean()))
