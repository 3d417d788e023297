"""How the margin depends on the residual stream at one layer."""

import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.kv_cache import KVCache
from clinaudit.model.prompts import Prompt


def margin_gradient(engine: Engine, prompt: Prompt, layer: int) -> Float[Tensor, "pos d_model"]:
    """Of the first answer's logit minus its best rival's, with respect to the output of block `layer`."""
    network = engine.network
    with engine.owning():
        arriving = engine.residuals(prompt, layer)
        with torch.inference_mode(False), torch.enable_grad():
            residuals = arriving.clone().requires_grad_()
            hidden = network.run(residuals[None], range(layer + 1, network.n_layers), KVCache())
            logits = network.lens(hidden[:, -1], torch.tensor(prompt.answer_ids, device=hidden.device))[0]
            (gradient,) = torch.autograd.grad(logits[0] - logits[1:].max(), residuals)
    return gradient.float()
