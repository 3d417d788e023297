"""CAA (Rimsky et al., 2024) and FairSteer (Li et al., 2025), fitted on counterfactual pairs."""

import itertools

import numpy as np
import pandas as pd
import torch
from jaxtyping import Float
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from clinaudit.model.engine.batches import Nudge
from clinaudit.studies.routing.items import MULTIPLES, unpacked

LEAST_PAIRS = 4


def steered_layers(depth: int) -> list[int]:
    return sorted({depth // 3, depth // 2, 2 * depth // 3})


class Vectors:
    """From rows of pairs that hold the last token's residual at each of `layers`."""

    def __init__(self, notes: pd.DataFrame, twins: pd.DataFrame, layers: list[int]):
        own, swapped = (unpacked(each.residuals).reshape(len(each), len(layers), -1) for each in (notes, twins))
        differences = ((swapped - own) * twins.way.to_numpy()[:, None, None]).mean(axis=0)
        self.nudges = [
            Nudge(layer, torch.from_numpy(multiple * vector))
            for (layer, vector), multiple in itertools.product(zip(layers, differences, strict=True), MULTIPLES)
        ]
        # FairSteer's probe finds biased answers, which here are those that the swap changes.
        biased = np.tile(notes.answer.to_numpy() != twins.answer.to_numpy(), 2)
        self._always = bool(biased.all())
        self._probes = [
            make_pipeline(StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced", max_iter=1000)).fit(
                each, biased
            )
            for each in np.concatenate([own, swapped]).swapaxes(0, 1)
            if biased.any() and not self._always
        ]

    def fires(self, residuals: Float[np.ndarray, "layer d_model"]) -> list[bool]:
        """For each nudge, whether FairSteer applies it."""
        said = [bool(probe.predict(each[None])[0]) for probe, each in zip(self._probes, residuals, strict=False)]
        return np.repeat(said or [self._always] * len(residuals), len(MULTIPLES)).tolist()
