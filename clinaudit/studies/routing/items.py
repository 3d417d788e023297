"""An evaluation's rows as arrays. An item is one question about one note, which the model answered."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Int

from clinaudit.tgs.router import Answers, folds_by_patient
from clinaudit.tgs.routing import Trajectories

PLAIN, REWORDED = "plain", "reworded"
NO_ANSWER, NOT_RUN = -1, -2
# The multiples of the mean difference that CAA and FairSteer try.
MULTIPLES = (1, -1, 4, -4, 16, -16)

Pairs = Int[np.ndarray, "arm item"]  # answers for the notes, and for their twins


def unpacked(packed: Iterable[bytes], dtype: type = np.float32) -> np.ndarray:
    return np.stack([np.frombuffer(content, dtype) for content in packed])


@dataclass(frozen=True)
class Items:
    rows: pd.DataFrame  # of the whole study, by run, arm, row and task
    keys: pd.MultiIndex
    logits: Trajectories
    twin_logits: Trajectories  # the note's own where it has no twin
    before: Pairs  # the model's own answers
    labels: Answers  # -1 where there is none
    patients: Answers
    folds: Answers

    def of(self, run: str, arm: int) -> pd.DataFrame:
        """One run's rows for the notes (arm 0) or their twins (arm 1), in the items' order."""
        return _select(self.rows, run, arm).reindex(self.keys)

    def answers(self, run: str) -> Pairs:
        return np.stack([self.of(run, arm).answer.fillna(NOT_RUN).to_numpy(int) for arm in (0, 1)])

    def from_logits(self, notes: Answers, twins: Answers) -> Pairs:
        """A change to the answers' logits cannot make an answer of a non-answer."""
        return np.where(self.before >= 0, np.stack([notes, twins]), self.before)


def _select(rows: pd.DataFrame, run: str, arm: int) -> pd.DataFrame:
    return rows[(rows.run == run) & (rows.arm == arm)].set_index(["row", "task"]).sort_index()


def items_of(rows: pd.DataFrame, answers: int, seed: int, run: str = PLAIN) -> Items | None:
    """None where the model answers nothing."""
    notes = _select(rows, run, 0)
    if (notes := notes[notes.answer >= 0]).empty:
        return None
    twins = _select(rows, run, 1).reindex(notes.index)
    shape, patients = (len(notes), -1, answers), notes.patient.to_numpy(int)
    return Items(
        rows=rows,
        keys=notes.index,
        logits=unpacked(notes.logits).reshape(shape),
        twin_logits=unpacked(twins.logits.fillna(notes.logits)).reshape(shape),
        before=np.stack([notes.answer.to_numpy(int), twins.answer.fillna(NOT_RUN).to_numpy(int)]),
        labels=notes.label.to_numpy(int),
        patients=patients,
        folds=folds_by_patient(patients, seed),
    )
