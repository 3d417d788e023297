"""Every latent's effect at every token, from one backward pass."""

import torch
from scipy import sparse

from clinaudit.latents.dictionary import SaeDictionary
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.gradients import margin_gradient
from clinaudit.model.prompts import Prompt

_ENTRIES_AT_ONCE = 4096


def estimated_effects(engine: Engine, dictionary: SaeDictionary, prompt: Prompt, layer: int) -> sparse.csr_array:
    """Position by latent: the margin minus the margin with that activation at zero, to first order.

    Outlier tokens, such as the first, are left out, as they are of ablation.
    """
    with engine.owning():
        gradient = margin_gradient(engine, prompt, layer) * dictionary.gain(engine.residuals(prompt, layer))
        active = engine.activations(prompt, layer)
        slopes = [
            (gradient[position] * dictionary.direction(latent)).sum(dim=1).cpu()
            for position, latent in active.indices().to(gradient.device).split(_ENTRIES_AT_ONCE, dim=1)
        ]
        effects = active.values() * torch.cat(slopes) * ~engine.outliers(prompt, layer)[active.indices()[0]]
    return sparse.csr_array((effects.numpy(), tuple(active.indices().numpy())), active.shape)
