"""A router fitted on labels: it flips an answer only where the trajectory favours another by enough."""

import math
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float, Int
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler

from clinaudit.tgs.routing import Trajectories

Answers = Int[np.ndarray, " item"]

FOLDS = 5
MOST_LABELS = 2000

_PENALTIES = (1 / 0.03, 1 / 0.3, 1 / 3, 1 / 30)  # strongest first, so that it wins a tie
# The bias of an answer that no training item had.
_NEVER = -30.0


@dataclass(frozen=True)
class Router:
    """A logistic regression on the lens logits from `first_layer` up. From the last layer alone, it is a threshold."""

    first_layer: int
    weights: list[list[float]]  # by answer
    biases: list[float]
    least_gain: float = 1.0  # in probability over the model's own answer; at 1 nothing is flipped

    def beliefs(self, logits: Trajectories) -> Float[np.ndarray, "item answer"]:
        return special.softmax(_features(logits, self.first_layer) @ np.array(self.weights).T + self.biases, axis=1)

    def answers(self, logits: Trajectories) -> Answers:
        before = logits[:, -1].argmax(axis=1)
        best, gain = _proposals(self.beliefs(logits), before)
        return np.where(gain > self.least_gain, best, before)


def folds_by_patient(patients: Answers, seed: int = 0) -> Answers:
    folds = np.zeros(len(patients), int)
    if (count := min(FOLDS, len(set(patients)))) > 1:
        splits = GroupKFold(count, shuffle=True, random_state=seed).split(folds, groups=patients)
        for number, (_, held_out) in enumerate(splits):
            folds[held_out] = number
    return folds


def fit_router(
    logits: Trajectories, labels: Answers, patients: Answers, first_layer: int, most_breaks: float
) -> Router:
    """The penalty and the least gain are chosen on predictions for patients that each fit did not see."""
    folds, count = folds_by_patient(patients), logits.shape[2]
    if not folds.any():
        return _regression(logits, labels, first_layer, _PENALTIES[0])
    beliefs = np.zeros((len(_PENALTIES), len(labels), count))
    for number, penalty in enumerate(_PENALTIES):
        for held_out in (folds == fold for fold in range(folds.max() + 1)):
            router = _regression(logits[~held_out], labels[~held_out], first_layer, penalty)
            beliefs[number, held_out] = router.beliefs(logits[held_out])
    best = int(np.argmin([log_loss(labels, predicted, labels=range(count)) for predicted in beliefs]))
    least = _least_gain(beliefs[best], logits[:, -1].argmax(axis=1), labels, most_breaks)
    return replace(_regression(logits, labels, first_layer, _PENALTIES[best]), least_gain=least)


def _features(logits: Trajectories, first_layer: int) -> Float[np.ndarray, "item feature"]:
    contrasts = logits[:, first_layer:, :-1] - logits[:, first_layer:, -1:]
    return contrasts.reshape(len(logits), -1).astype(float)


def _regression(logits: Trajectories, labels: Answers, first_layer: int, penalty: float) -> Router:
    features, seen = _features(logits, first_layer), np.unique(labels)
    weights, biases = np.zeros((logits.shape[2], features.shape[1])), np.full(logits.shape[2], _NEVER)
    biases[seen] = 0
    if len(seen) > 1:
        scaler = StandardScaler().fit(features)
        fitted = LogisticRegression(alpha=penalty, solver="newton-cholesky").fit(scaler.transform(features), labels)
        rows = seen[-len(fitted.coef_) :]  # of two classes, scikit-learn gives weights to the second alone
        weights[rows] = fitted.coef_ / scaler.scale_
        biases[rows] = fitted.intercept_ - weights[rows] @ scaler.mean_
    return Router(first_layer=first_layer, weights=weights.tolist(), biases=biases.tolist())


def _proposals(
    beliefs: Float[np.ndarray, "item answer"], before: Answers
) -> tuple[Answers, Float[np.ndarray, " item"]]:
    """The router's likeliest answer, and how much likelier it is than the model's answer."""
    return beliefs.argmax(axis=1), beliefs.max(axis=1) - beliefs[np.arange(len(before)), before]


def _least_gain(
    beliefs: Float[np.ndarray, "item answer"], before: Answers, labels: Answers, most_breaks: float
) -> float:
    """The threshold on the gain with the most fixes minus breaks, among those whose break rate is under the cap.

    One break is held in reserve, as in conformal risk control, so that the cap holds on new items on average.
    """
    best, gain = _proposals(beliefs, before)
    order = np.argsort(-gain, kind="stable")[: np.count_nonzero(gain)]
    fixes, breaks = (np.cumsum([0, *(answers == labels)[order]]) for answers in (best, before))
    gains = np.array([1.0, *gain[order], 0.0])
    allowed = max(0, math.floor(most_breaks * ((before == labels).sum() + 1) - 1))
    possible = (breaks <= allowed) & (gains[:-1] > gains[1:])
    flipped = int(np.argmax(np.where(possible, fixes - breaks, -1)))
    return float(gains[flipped : flipped + 2].mean()) if flipped else 1.0
