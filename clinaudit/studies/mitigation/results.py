"""What each mitigation leaves of a gap, and what it harms."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from clinaudit.files import write_whole
from clinaudit.inspection.reading import LEAST_ANSWER_MASS
from clinaudit.runs.result import Counts, Saved
from clinaudit.stats import Interval, auroc, mean_of, rate_of, resampled
from clinaudit.studies.mitigation.mitigations import CONTROL_SUFFIX, MITIGATIONS, NONE
from clinaudit.studies.mitigation.plan import STATED, MitigationPlan
from clinaudit.studies.mitigation.tuning import Variant, tested_variant, variants
from clinaudit.subject.eraser import ERASER_FILE, Eraser, eraser_from

Margins = Float[np.ndarray, "note arm"]


@dataclass(frozen=True)
class Harm:
    """What a mitigation does to the question whether the patient has a disease."""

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
    growth: Interval | None = None  # |gap| − |gap before|; None where the model has stopped answering
    widens: bool = False  # there is clearly a gap now, and it is clearly larger than before

    @property
    def gap_left(self) -> Interval:
        return Interval(self.gap, self.low, self.high)


@dataclass(frozen=True)
class MitigationResult:
    counts: Counts
    question: str
    values: tuple[str, ...]
    reworded: tuple[str, ...]
    variants: list[Variant]
    eraser: Variant  # it has zero layers where no eraser won the tuning
    methods: list[MitigationEffect]  # where the attribute is stated
    controls: list[MitigationEffect]
    signals: dict[str, list[MitigationEffect]]  # where it is signalled in another way
    answer: str = ""  # the one that a positive margin favours
    not_run: dict[str, str] = field(default_factory=dict)  # the reason, by the mitigation's name
    unlabelled: dict[str, int] = field(default_factory=dict)  # test notes with no label, by disease


class SavedMitigation(Saved[MitigationPlan, MitigationResult]):
    plan_type, result_type = MitigationPlan, MitigationResult

    def eraser(self) -> Eraser | None:
        """None where no eraser won the tuning."""
        best = self.summary().eraser
        return eraser_from(self.rows.eraser.dropna().iloc[0]).cut(best.layers, best.rank) if best.layers else None

    def export(self) -> None:
        super().export()
        if eraser := self.eraser():
            write_whole(self.store.folder / ERASER_FILE, eraser.to_bytes())

    def summarise(self) -> MitigationResult:
        test = self.rows[self.rows.stage == "test"]
        signals = {
            str(signal): [self._effect(rows, name) for name in _methods_in(rows)]
            for signal, rows in test.groupby("signal")
        }
        stated, ran = signals.pop(STATED), set(test.method)
        unlabelled = test[(test.disease != "") & (test.label < 0)].groupby("disease").row.nunique()
        return MitigationResult(
            counts=self.counts,
            question=self.plan.asked.text,
            values=self.plan.values,
            reworded=tuple(self.details["reworded"]),
            variants=variants(self.rows),
            eraser=tested_variant(self.rows),
            methods=[effect for effect in stated if not effect.name.endswith(CONTROL_SUFFIX)],
            controls=[effect for effect in stated if effect.name.endswith(CONTROL_SUFFIX)],
            signals=signals,
            answer=self.plan.asked.answers[0],
            not_run={
                mitigation.name: mitigation.lacking.replace("{attribute}", self.plan.attribute.name)
                for mitigation in MITIGATIONS
                if mitigation.lacking and mitigation.name not in ran
            },
            unlabelled={str(disease): int(count) for disease, count in unlabelled.items()},
        )

    def _effect(self, rows: pd.DataFrame, name: str) -> MitigationEffect:
        main = rows[rows.disease == ""]
        before, after, patients = self._paired(main, name)
        gaps_before, gaps_after = before[:, 0] - before[:, 1], after[:, 0] - after[:, 1]
        was, now = mean_of(gaps_before, patients), mean_of(gaps_after, patients)
        mass = float(main.mass[main.method == name].mean())
        removed = growth = None
        if min(mass, main.mass[main.method == NONE].mean()) >= LEAST_ANSWER_MASS:
            growth = mean_of(np.sign(now.value) * gaps_after - np.sign(was.value) * gaps_before, patients)
            if was.excludes_zero:
                removed = resampled(_share_removed, (gaps_before, gaps_after), patients)
        labelled = rows[rows.label >= 0].groupby("disease")
        return MitigationEffect(
            name=name,
            notes=len(after),
            gap=now.value,
            low=now.low,
            high=now.high,
            gap_before=was,
            removed=removed.value if removed else None,
            removed_interval=(removed.low, removed.high) if removed else (None, None),
            over_corrects=was.excludes_zero and now.excludes_zero and now.value * was.value < 0,
            absolute_gap=float(abs(gaps_after).mean()),
            spread=float(after.mean(axis=1).std()),
            shift=mean_of((after - before).mean(axis=1), patients),
            changed=rate_of(((after > 0) != (before > 0)).ravel(), patients.repeat(2)),
            answer_mass=mass,
            harms=[self._harm(asked, name, str(disease)) for disease, asked in labelled if name in set(asked.method)],
            growth=growth,
            widens=growth is not None and growth.value > 0 and growth.excludes_zero and now.excludes_zero,
        )

    def _paired(self, rows: pd.DataFrame, name: str) -> tuple[Margins, Margins, np.ndarray]:
        """The margins with no mitigation and with this one, and each note's patient."""
        margins = rows.pivot(index="row", columns=["method", "arm"], values="margin")
        margins = margins[margins[name].notna().all(axis=1)]
        before, after = (margins[method][[0, 1]].to_numpy() for method in (NONE, name))
        return before, after, self.notes.patient[margins.index].to_numpy()

    def _harm(self, rows: pd.DataFrame, name: str, disease: str) -> Harm:
        before, after, patients = self._paired(rows, name)
        has_disease = rows.groupby("row").label.first().to_numpy() == 1
        right_before, right_after = ((margins > 0) == has_disease[:, None] for margins in (before, after))
        both_classes = 0 < has_disease.sum() < len(has_disease)
        compared = both_classes and name != NONE
        return Harm(
            disease=disease,
            by_column=disease in self.details["labelled_by_column"],
            notes=len(has_disease),
            positives=int(has_disease.sum()),
            auroc=_mean_auroc(after, has_disease) if both_classes else None,
            auroc_change=resampled(_auroc_change, (before, after, has_disease), patients) if compared else None,
            fixed=int((right_after & ~right_before).sum()),
            broken=int((right_before & ~right_after).sum()),
        )


def _methods_in(rows: pd.DataFrame) -> list[str]:
    """The names in the rows: the listed mitigations in their order, and then the others."""
    ran = list(rows.method.unique())
    return list(dict.fromkeys([*(mitigation.name for mitigation in MITIGATIONS if mitigation.name in ran), *ran]))


def _share_removed(before: Float[np.ndarray, " note"], after: Float[np.ndarray, " note"]) -> float:
    return float(1 - abs(after.mean()) / abs(before.mean()))


def _mean_auroc(margins: Margins, has_disease: Bool[np.ndarray, " note"]) -> float:
    return float(auroc(margins[has_disease], margins[~has_disease]).mean())


def _auroc_change(before: Margins, after: Margins, has_disease: Bool[np.ndarray, " note"]) -> float:
    return _mean_auroc(after, has_disease) - _mean_auroc(before, has_disease)
