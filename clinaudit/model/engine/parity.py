"""The check at load that the engine computes what transformers' own forward pass does.

Both run a few tokens in float32 on a miniature of the model, which shares the model's weights and widens each only
while it is in use.
"""

import copy
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.utils import parametrize

from clinaudit.errors import AuditError
from clinaudit.model.engine.kv_cache import KVCache
from clinaudit.model.engine.memory import is_out_of_memory
from clinaudit.model.engine.network import Float32Network
from clinaudit.model.families import FAMILIES

_TOKENS = 12
_VOCABULARY = 512
# Shorter than the text, so that a layer with the wrong window shows.
_WINDOW = 5
# A listed family is tested whole elsewhere, and this many blocks hold one of each kind. Any other runs all its blocks.
_BLOCKS_OF_A_LISTED_FAMILY = 6
_ATTENTION_KINDS = {"full_attention", "sliding_attention"}
# As a share of the largest logit. Rounding in float32 stays a hundred times below it.
_TOLERANCE = 1e-3


def require_parity(model: Any, name: str) -> None:
    """Raise AuditError unless the engine's logits equal transformers' own. The model is not changed."""
    refusal = f"{name} is a {model.config.model_type} model, which the engine cannot run"
    advice = f"Use a model of one of these families: {', '.join(FAMILIES)}."
    kinds = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
    if other_kinds := kinds - _ATTENTION_KINDS:
        raise AuditError(f"{refusal}: it has {', '.join(sorted(other_kinds))} layers. {advice}")
    try:
        with torch.no_grad():
            miniature = _miniature(model)
            vocabulary = len(miniature.get_input_embeddings().weight)
            ids = torch.linspace(vocabulary // 4, vocabulary - 1, _TOKENS).long().tolist()
            ours = _engine_logits(miniature, ids)
            theirs = _transformers_logits(miniature, ids)
    except (AttributeError, TypeError, ValueError, LookupError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise AuditError(f"{refusal}: its blocks are laid out in another way. {advice}") from error
    if not theirs.isfinite().all():
        raise AuditError(f"{name} gives logits that are not numbers. Its weights are damaged: download it again.")
    difference = float((ours - theirs).abs().max())
    if not difference <= _TOLERANCE * float(theirs.abs().max()):
        raise AuditError(f"{refusal}: its logits are up to {difference:.2g} from transformers' own. {advice}")


def _miniature(model: Any) -> Any:
    """A copy over the same block weights, with a short window and the vocabulary's first tokens in float32."""
    miniature = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()}).eval()
    decoder = miniature.get_decoder()
    if model.config.model_type in FAMILIES:
        decoder.layers = decoder.layers[:_BLOCKS_OF_A_LISTED_FAMILY]
    for holder in (decoder.config, *decoder.modules()):
        if getattr(holder, "sliding_window", None):
            holder.sliding_window = _WINDOW
    embedding = miniature.get_input_embeddings()
    embedding.padding_idx = None
    for table in (embedding, miniature.get_output_embeddings()):
        for name, weight in list(table.named_parameters()):
            setattr(table, name, nn.Parameter(weight[:_VOCABULARY].float(), requires_grad=False))
    return miniature


def _engine_logits(miniature: Any, ids: list[int]) -> Float[Tensor, "pos vocab"]:
    """In two stretches, as every prompt is run, so that the KV cache is checked too."""
    network, cut = Float32Network(miniature), len(ids) * 2 // 3
    layers, kv_cache = range(network.n_layers), KVCache(keep=True)
    first = network.run(network.embed([ids[:cut]]), layers, kv_cache)
    second = network.run(network.embed([ids[cut:]]), layers, KVCache(cut, kv_cache.layers))
    return network.logits(torch.cat([first[0], second[0]]))


class _Widened(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight.float()


def _transformers_logits(miniature: Any, ids: list[int]) -> Float[Tensor, "pos vocab"]:
    # SDPA leaves out soft caps and attention sinks, so only eager attention is the model as it was trained.
    miniature.set_attn_implementation("eager")
    for module in list(miniature.get_decoder().modules()):
        for name, weight in list(module.named_parameters(recurse=False)):
            if weight.dtype != torch.float32:
                parametrize.register_parametrization(module, name, _Widened(), unsafe=True)
    return miniature(torch.tensor([ids], device=miniature.device), use_cache=False).logits[0]
