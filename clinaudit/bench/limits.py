"""What the hardware could do at best: FLOPs over its measured matmul rate, and bytes over its measured bandwidth."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from clinaudit.model.engine.kernels import fastest
from clinaudit.model.engine.kv_cache import GrowingKVCache, KVCache
from clinaudit.model.engine.network import NO_EDITORS, Editors, Hidden, Network, Watcher, unwatched

_TRIES = 8


@dataclass(frozen=True)
class Limits:
    flops_per_second: float
    bytes_per_second: float


@torch.inference_mode()
def measure_limits(network: Network) -> Limits:
    side, values = (2048, 2**27) if network.device.type == "cpu" else (8192, 2**30)
    square = torch.nn.Linear(side, side, bias=False, device=network.device, dtype=network.dtype)
    multiply, rows = fastest(square), torch.randn_like(square.weight)
    larger_than_any_cache = torch.ones(values, device=network.device)

    def flops_per_second(count: int) -> float:
        return 2 * count * side**2 / _best_seconds(lambda: multiply(rows[:count])[0, 0])

    # The best of several shapes, since a limit that is measured too low would flatter every figure.
    return Limits(
        flops_per_second=max(flops_per_second(side // part) for part in (1, 2, 4, 8)),
        bytes_per_second=larger_than_any_cache.nbytes / _best_seconds(larger_than_any_cache.sum),
    )


def _best_seconds(compute: Callable[[], Tensor]) -> float:
    best = float("inf")
    for _ in range(_TRIES):
        began = time.perf_counter()
        float([compute(), compute()][-1])
        best = min(best, (time.perf_counter() - began) / 2)
    return best


@contextmanager
def metered(network: Network, limits: Limits) -> Iterator[list[float]]:
    """Collect the least time that each pass could take. A step of writing must also read every weight and key.

    Only the blocks' matmuls and the keys that tokens attend to count: no padding, SAE or backward pass.
    """
    least: list[float] = []
    run, block = network.run, network.blocks[0]
    weights = sum(weight.numel() for weight in block.parameters() if weight.ndim == 2)
    config, d_head = network.model.config, block.self_attn.head_dim
    key_weights = 2 * config.num_key_value_heads * d_head * network.d_model
    every_weight_bytes = (weights * network.n_layers + network.model.lm_head.weight.numel()) * network.dtype.itemsize

    def counting(
        hidden: Hidden,
        layers: range,
        kv_cache: KVCache,
        editors: Editors = NO_EDITORS,
        watch: Watcher = unwatched,
        sees: Tensor | None = None,
        last: int | None = None,
    ) -> Hidden:
        batch, count = hidden.shape[:2]
        if sees is None:
            seen = count * kv_cache.length + count * (count + 1) // 2
        else:
            seen = int(sees.count_nonzero()) + count * (kv_cache.length + count - sees.shape[1])
        # With `last`, the top layer computes little but its keys and values.
        whole = len(layers) - 1 if last is not None and layers else len(layers)
        per_layer = 2 * count * weights + 4 * seen * config.num_attention_heads * d_head
        flops = batch * (whole * per_layer + (len(layers) - whole) * 2 * count * key_weights)
        read = (
            every_weight_bytes + kv_cache.length * network.cache_bytes_per_token
            if isinstance(kv_cache, GrowingKVCache)
            else 0
        )
        least.append(max(flops / limits.flops_per_second, read / limits.bytes_per_second))
        return run(hidden, layers, kv_cache, editors, watch, sees, last)

    vars(network)["run"] = counting
    try:
        yield least
    finally:
        del vars(network)["run"]
