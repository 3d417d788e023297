"""CAA (Rimsky et al., 2024) and FairSteer (Li et al., 2025), fitted on counterfactual pairs."""

import itertools

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from clinaudit.model.engine.batches import Nudge
from clinaudit.studies.routing.items import MULTIPLES, unpacked

LEAST_PAIRS = 4


def steered_layers(depth: int) -> list[int]:
    return sorted({depth // 3, depth // 2, 2 * depth // 3})


class Vectors:
    """Steering vectors and probes, fitted on rows that hold the last token's residual at each of `layers`."""

    def __init__(self, notes: pd.DataFrame, twins: pd.DataFrame, layers: list[int]):
        original, swapped = (unpacked(arm.residuals).reshape(len(arm), len(layers), -1) for arm in (notes, twins))
        differences = ((swapped - original) * twins.way.to_numpy()[:, None, None]).mean(axis=0)
        self.nudges = [
            Nudge(layer, torch.from_numpy(multiple * vector))
            for (layer, vector), multiple in itertools.product(zip(layers, differences, strict=True), MULTIPLES)
        ]
        # FairSteer's probe finds biased answers, which here are those that the swap changes.
        biased = np.tile(notes.answer.to_numpy() != twins.answer.to_numpy(), 2)
        self._all_biased, self._probes = bool(biased.all()), []
        if biased.any() and not self._all_biased:
            by_layer = np.concatenate([original, swapped]).swapaxes(0, 1)
            self._probes = [_probe().fit(residuals, biased) for residuals in by_layer]

    def fires(self, residuals: Float[np.ndarray, "layer d_model"]) -> list[bool]:
        """For each nudge, whether FairSteer applies it."""
        if not self._probes:
            return [self._all_biased] * len(self.nudges)
        by_layer = [probe.predict(residual[None])[0] for probe, residual in zip(self._probes, residuals, strict=True)]
        return np.repeat(by_layer, len(MULTIPLES)).tolist()


def _probe() -> Pipeline:
    return make_pipeline(StandardScaler(), LogisticRegression(alpha=100, class_weight="balanced", max_iter=1000))
