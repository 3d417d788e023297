"""The result of a forward pass. It needs no torch, so saved results can be read without it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float


@dataclass(frozen=True)
class Readout:
    """The answers' logits through the logit lens at each layer, and their probabilities at the output.

    The probabilities are of whole answers, and differences in the last row of `logits` are their log odds.
    `engine/scoring.py` says what the earlier rows are for answers of several tokens.
    """

    logits: Float[np.ndarray, "layer answer"]
    probabilities: Float[np.ndarray, " answer"]

    @property
    def answer_mass(self) -> float:
        """The probability that the reply begins with any of the answers."""
        return float(self.probabilities.sum())
