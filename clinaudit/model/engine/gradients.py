"""How the margin depends on the residual stream at one layer."""

from collections.abc import Callable
from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.model.answers import AnswerTokens
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.kv_cache import KVCache
from clinaudit.model.engine.network import Float32Network, Hidden, Network
from clinaudit.model.engine.passes import scored_tokens
from clinaudit.model.engine.scoring import log_probability_of_rest
from clinaudit.model.prompts import Prompt

_MOST_SAVED_BYTES = 2**30
# What autograd saves for one token in one block, in vectors of d_model. Measured on the shape of Gemma-2-9B.
_SAVED_VECTORS = 48


def margin_gradient(engine: Engine, prompt: Prompt, layer: int) -> Float[Tensor, "pos d_model"]:
    """Of the first answer's log odds against its best rival, with respect to the prompt's output of block `layer`.

    It is checkpointed: only the input of each stretch of blocks is kept, and a stretch is run again on the way back.
    It raises `OutOfMemory` if a single block does not fit.
    """
    network, tree = engine.network, scored_tokens(prompt)
    size, sees = _blocks_at_once(network, len(tree.ids)), tree.sees
    later = range(layer + 1, network.n_layers)
    stretches = [
        partial(_run, network, later[first : first + size], sees) for first in range(0, max(len(later), 1), size)
    ]
    with engine.owning():
        inputs = [engine.unedited(prompt).residuals(layer)[None]]
        for stretch in stretches[:-1]:
            inputs.append(stretch(inputs[-1]))
        gradient = _backward(lambda hidden: _margin(network, prompt.answers, stretches[-1](hidden)), inputs.pop())
        for stretch in reversed(stretches[:-1]):
            gradient = _backward(stretch, inputs.pop(), gradient)
    return gradient[0, : len(prompt.ids)].float()


def _blocks_at_once(network: Network, tokens: int) -> int:
    if isinstance(network, Float32Network):
        return 1  # its next block overwrites the weights that this one's backward pass needs
    return max(1, _MOST_SAVED_BYTES // (tokens * _SAVED_VECTORS * network.d_model * network.dtype.itemsize))


def _run(network: Network, layers: range, sees: Tensor | None, hidden: Hidden) -> Hidden:
    return network.run(hidden, layers, KVCache(), sees=sees)


def _backward(function: Callable[[Hidden], Tensor], hidden: Hidden, output_gradient: Tensor | None = None) -> Hidden:
    with torch.inference_mode(False), torch.enable_grad():
        hidden = hidden.clone().requires_grad_()
        return torch.autograd.grad(function(hidden), hidden, output_gradient)[0]


def _margin(network: Network, answers: AnswerTokens, hidden: Hidden) -> Float[Tensor, ""]:
    closing = hidden[0, -1 - len(answers.stems) :]
    logits = network.lens(closing[:1], torch.tensor(answers.first, device=hidden.device))[0]
    if answers.stems:
        logits = logits + log_probability_of_rest(answers, network.rough_logits(closing[1:]))
    return logits[0] - logits[1:].max()
