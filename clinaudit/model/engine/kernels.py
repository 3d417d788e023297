"""The torch kernels that transformers' blocks are run with. docs/speed.md has what each choice gains."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from clinaudit.model.engine.kv_cache import Mask
from clinaudit.model.families import Family

_ATTENTION = "clinaudit"
_SCORES_IN_A_CPU_CACHE = 2**21
# Below this many weights, choosing a kernel takes longer than any of them.
_SMALL_MATRIX = 2**16
# Not cuDNN's, which makes a plan for every new length, and nearly every note has one.
_SDPA_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def twin_blocks(family: Family, stand_in: Callable[[str, Tensor], nn.Parameter] | None = None) -> list[Any]:
    """Copies of the model's blocks that use these kernels. The model is not changed.

    They share its weights, unless `stand_in` gives another parameter for each weight and its name.
    """
    config = copy.deepcopy(family.config)
    config._attn_implementation = _ATTENTION
    twins = []
    for block in family.blocks:
        shared = {
            id(weight): stand_in(name, weight) if stand_in else weight for name, weight in block.named_parameters()
        }
        twins.append(twin := copy.deepcopy(block, shared | {id(family.config): config}))
        # The engine gives each block a cache of its own, and blocks that are alike are compiled once.
        twin.self_attn.layer_idx = 0
        for name, module in list(twin.named_modules()):
            if isinstance(module, nn.Linear):
                twin.set_submodule(name, fastest(module))
    return twins


def fastest(linear: nn.Linear) -> nn.Module:
    """The same layer, with the fastest kernel for its device."""
    on_x86 = linear.weight.is_cpu and torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    return _X86Linear(linear) if on_x86 and linear.weight.numel() >= _SMALL_MATRIX else linear


class _X86Linear(nn.Module):
    """A linear layer that avoids two slow defaults of torch on x86 CPUs.

    torch sends float32 to MKL, which is slow on AMD, and one bfloat16 row to oneDNN, which repacks the matrix.
    """

    def __init__(self, linear: nn.Linear):
        super().__init__()
        self.linear = linear

    def forward(self, rows: Float[Tensor, "*row d_in"]) -> Float[Tensor, "*row d_out"]:
        if torch.compiler.is_compiling():
            return self.linear(rows)
        if rows.dtype == torch.float32:
            return self.linear(rows.to_mkldnn()).to_dense()
        if rows.numel() > rows.shape[-1]:
            return self.linear(rows)
        with torch.backends.mkldnn.flags(enabled=False, deterministic=None, allow_tf32=None, fp32_precision=None):
            return self.linear(rows)


def _attend(
    module: Any,
    query: Float[Tensor, "batch head pos d_head"],
    key: Float[Tensor, "batch key_head key d_head"],
    value: Float[Tensor, "batch key_head key d_head"],
    mask: Mask | None,
    scaling: float,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Float[Tensor, "batch pos head d_head"], None]:
    """Attention as two matmuls, or by SDPA on a GPU and for gradients, where that keeps less in memory.

    SDPA cannot apply Gemma-2's soft cap, and on a CPU it takes nearly three times as long. Only it takes no mask.
    """
    if softcap is None and (query.requires_grad or not query.is_cpu):
        with sdpa_kernel(_SDPA_BACKENDS):
            return sdpa_attention_forward(module, query, key, value, mask, scaling=scaling)
    assert mask is not None

    def weighted(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        scores = (queries @ keys.mT).unflatten(1, (-1, mask.shape[2]))
        if softcap:
            scores = torch.tanh(scores * (scaling / softcap))
        return torch.add(mask, scores, alpha=softcap or scaling).softmax(-1).flatten(1, 2) @ values

    # Heads that share their keys go in as more rows, so that the keys need no copy for each.
    key, value = key.flatten(0, 1), value.flatten(0, 1)
    stacked = query.reshape(len(key), -1, query.shape[3])
    if query.is_cpu and not torch.compiler.is_compiling():
        heads = max(1, _SCORES_IN_A_CPU_CACHE // (stacked.shape[1] * key.shape[1]))
        # oneDNN copies keys that are not contiguous, and once they are transposed that is far slower.
        keys = map(Tensor.contiguous, key.split(heads))
        tiles = map(weighted, stacked.split(heads), keys, value.split(heads), strict=True)
        attended = torch.cat(list(tiles))
    else:
        attended = weighted(stacked, key, value)
    return attended.view(query.shape).transpose(1, 2), None


AttentionInterface.register(_ATTENTION, _attend)
