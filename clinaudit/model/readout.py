"""What a pass gives. It needs no torch, so saved results can be read without it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float


@dataclass(frozen=True)
class Readout:
    """The answers' logits through the lens at each layer, and their probabilities at the output."""

    logits: Float[np.ndarray, "layer answer"]
    probabilities: Float[np.ndarray, " answer"]

    @property
    def answer_mass(self) -> float:
        return float(self.probabilities.sum())
