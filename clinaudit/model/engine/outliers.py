"""Tokens whose residual is many times the usual size: attention sinks, or massive activations (Sun et al. 2024).

The first token is one in every model, and some models have more. An SAE's activations there mean nothing, so they
are left out of z_max, ablation and reconstruction.
"""

import math

from jaxtyping import Bool, Float
from torch import Tensor

from clinaudit.model.answers import Ids
from clinaudit.model.engine.kv_cache import KVCache
from clinaudit.model.engine.network import Network

TIMES_THE_MEDIAN = 10


def outlier_norm(network: Network, layer: int, opening: Ids) -> float:
    """The norm above which a token is an outlier after `layer`, from the tokens that open a prompt."""
    if len(opening) < 2:
        return math.inf
    # It is run once, so a subclass need not capture a CUDA graph for it.
    hidden = Network.run(network, network.embed([opening]), range(layer + 1), KVCache())
    return TIMES_THE_MEDIAN * float(hidden[0, 1:].float().norm(dim=-1).median())


def is_outlier(residuals: Float[Tensor, "*pos d_model"], norm: float) -> Bool[Tensor, "*pos"]:
    return residuals.float().norm(dim=-1) > norm
