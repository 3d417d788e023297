"""The fitted lens: a linear map from each layer's residual to the answers' logits at the output.

It is the tuned lens (Belrose et al. 2023) cut down to one set of answers, and fitted by least squares.
"""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.model.answers import Ids


def normalised(residuals: Float[Tensor, "*row d_model"]) -> Float[Tensor, "*row d_model"]:
    """What the lens reads. The head sees only a residual's direction, and so does the lens."""
    return torch.nn.functional.rms_norm(residuals.float(), residuals.shape[-1:])


@dataclass(frozen=True)
class LensWeights:
    """For every layer but the last, which is the output itself."""

    answers: tuple[Ids, ...]
    weights: Float[Tensor, "layer answer d_model"]
    biases: Float[Tensor, "layer answer"]

    def logits(
        self,
        answers: tuple[Ids, ...],
        residuals: Float[Tensor, "*run layer d_model"],
        output: Float[Tensor, "*run answer"],
    ) -> Float[Tensor, "*run layer answer"]:
        """From the prompt's last token after every layer. `answers` are the lens's own, in any order."""
        rows = [self.answers.index(ids) for ids in answers]
        weights, biases = self.weights[:, rows].to(residuals.device), self.biases[:, rows]
        predicted = torch.einsum("...ld,lad->...la", normalised(residuals[..., :-1, :]), weights).cpu() + biases
        return torch.cat([predicted, output.unsqueeze(-2)], dim=-2)
