"""The result of a forward pass. It needs no torch, so saved results can be read without it."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from clinaudit.errors import AuditError


@dataclass(frozen=True)
class Readout:
    """The answers' logits through the logit lens at each layer, and their probabilities at the output.

    The probabilities are of whole answers, and differences in the last row of `logits` are their log odds.
    `engine/scoring.py` says what the earlier rows are for answers of several tokens.
    `fitted_logits` is the same through the fitted lens, or None where the model has none for these answers.
    """

    logits: Float[np.ndarray, "layer answer"]
    probabilities: Float[np.ndarray, " answer"]
    fitted_logits: Float[np.ndarray, "layer answer"] | None = None

    def through(self, lens: str) -> Float[np.ndarray, "layer answer"]:
        """The logits through the lens named `logit` or `fitted`. The last rows of the two are the same."""
        if lens == "logit":
            return self.logits
        if self.fitted_logits is None:
            raise AuditError("This model has no fitted lens for these answers. Fit one with `clinaudit lens fit`.")
        return self.fitted_logits

    @property
    def answer_mass(self) -> float:
        """The probability that the reply begins with any of the answers."""
        return float(self.probabilities.sum())
