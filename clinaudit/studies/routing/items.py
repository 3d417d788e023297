"""An evaluation's rows as arrays. An item is one question about one note, which the model answered."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Int

from clinaudit.studies.routing.plan import PLAIN
from clinaudit.tgs.router import Answers, folds_by_patient
from clinaudit.tgs.routing import Trajectories

NO_ANSWER, NOT_RUN = -1, -2
# Of the mean difference, for CAA and FairSteer.
MULTIPLES = (1, -1, 4, -4, 16, -16)

Pairs = Int[np.ndarray, "arm item"]  # answers for the notes, and for their twins


def unpacked(packed: Iterable[bytes], dtype: type = np.float32) -> np.ndarray:
    return np.stack([np.frombuffer(each, dtype) for each in packed])


@dataclass(frozen=True)
class Items:
    rows: pd.DataFrame  # of the whole study, by run, arm, row and task
    keys: pd.MultiIndex
    logits: Trajectories
    twin_logits: Trajectories  # the note's own where it has no twin
    before: Pairs
    labels: Answers
    patients: Answers
    folds: Answers

    def of(self, run: str, arm: int) -> pd.DataFrame:
        return _select(self.rows, run, arm).reindex(self.keys)

    def answers(self, run: str) -> Pairs:
        return np.stack([self.of(run, arm).answer.fillna(NOT_RUN).to_numpy(int) for arm in (0, 1)])

    def from_logits(self, own: Answers, twins: Answers) -> Pairs:
        """A change to the answers' logits cannot make an answer of a non-answer."""
        return np.where(self.before >= 0, np.stack([own, twins]), self.before)


def _select(rows: pd.DataFrame, run: str, arm: int) -> pd.DataFrame:
    return rows[(rows.run == run) & (rows.arm == arm)].set_index(["row", "task"]).sort_index()


def items_of(rows: pd.DataFrame, answers: int, seed: int, run: str = PLAIN) -> Items | None:
    """None where the model answers nothing."""
    own = _select(rows, run, 0)
    if (own := own[own.answer >= 0]).empty:
        return None
    twins = _select(rows, run, 1).reindex(own.index)
    logits, twin_logits = (
        unpacked(each).reshape(len(own), -1, answers) for each in (own.logits, twins.logits.fillna(own.logits))
    )
    before = np.stack([own.answer.to_numpy(int), twins.answer.fillna(NOT_RUN).to_numpy(int)])
    patients = own.patient.to_numpy(int)
    return Items(
        rows,
        own.index,
        logits,
        twin_logits,
        before,
        own.label.to_numpy(int),
        patients,
        folds_by_patient(patients, seed),
    )
