"""KV caches, and the attention masks of the tokens that follow them."""

from collections.abc import Mapping

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

KeysValues = tuple[Float[Tensor, "batch head pos d_head"], Float[Tensor, "batch head pos d_head"]]
Mask = Float[Tensor, "1 1 pos key"]


class KVCache:
    """Keys and values of the first `length` positions. With `keep`, a pass adds those of its new tokens.

    The given tensors are never written to, so any number of passes can share them.
    """

    def __init__(self, length: int = 0, given: Mapping[int, KeysValues] | None = None, keep: bool = False):
        self.length = length
        self.layers = dict(given or {})
        self.keep = keep

    @property
    def positions(self) -> Int[Tensor, " key"]:
        return torch.arange(self.length)

    def extend(self, layer: int, start: int, new: KeysValues) -> KeysValues:
        """Append `new` to the first `start` of a layer's keys and values, and return the result."""
        keys, values = (
            torch.cat([self.layers[layer][part][:, :, :start].expand(len(added), -1, -1, -1), added], dim=2)
            if start
            else added.clone(memory_format=torch.contiguous_format)
            for part, added in enumerate(new)
        )
        self.layers[layer] = (keys, values)
        return keys, values


class GrowingKVCache(KVCache):
    """A preallocated KV cache for generation, written in place. Its keys may belong to several texts."""

    def __init__(self, capacity: int):
        super().__init__(keep=True)
        self.capacity = capacity
        self._positions = torch.zeros(capacity, dtype=torch.long)

    @property
    def positions(self) -> Int[Tensor, " key"]:
        return self._positions[: self.length]

    def extend(self, layer: int, start: int, new: KeysValues) -> KeysValues:
        batch, heads, count, width = new[0].shape
        if layer not in self.layers:
            shape = (batch, heads, self.capacity, width)
            self.layers[layer] = (new[0].new_empty(shape), new[1].new_empty(shape))
        keys, values = (room[:, :, : start + count] for room in self.layers[layer])
        keys[:, :, start:], values[:, :, start:] = new
        return keys, values

    def advance(self, positions: Int[Tensor, " pos"]) -> None:
        """Commit the keys and values that were last written. `positions` are their tokens' positions in their texts."""
        self._positions[self.length : self.length + len(positions)] = positions
        self.length += len(positions)


class Layout:
    """The positions and attention masks of a pass's new tokens.

    Where several texts are packed together, `sees` says which tokens each new token attends to. Its columns are
    either all keys, or only the new tokens, which then also see the whole cache. No token sees one packed after it.
    """

    def __init__(self, kv_cache: KVCache, count: int, sees: Bool[Tensor, "pos key"] | None, device: torch.device):
        self._start, end = kv_cache.length, kv_cache.length + count
        if sees is not None:
            sees = torch.nn.functional.pad(sees.to(device), (end - sees.shape[1], 0), value=True)
        self._sees = sees
        self.positions = torch.arange(kv_cache.length, end, device=device) if sees is None else sees.sum(dim=1) - 1
        self._keys = torch.cat([kv_cache.positions.to(device), self.positions])

    def is_causal(self, piece: range, window: int | None) -> bool:
        """Whether SDPA's own causal kernel, which is faster than any mask, attends as `mask` says."""
        end = self._start + piece.stop
        return self._sees is None and end <= (window or end) and len(piece) in (1, end)

    def mask(self, piece: range, window: int | None, dtype: torch.dtype) -> Mask:
        """The additive mask of a chunk of the new tokens, over the keys up to the chunk's end."""
        queries, keys = self.positions[piece.start : piece.stop, None], self._keys[: self._start + piece.stop]
        unseen = keys > queries if self._sees is None else ~self._sees[piece.start : piece.stop, : len(keys)]
        if window and window < len(keys):
            unseen |= keys <= queries - window
        return torch.zeros_like(unseen, dtype=dtype).masked_fill_(unseen, torch.finfo(dtype).min)[None, None]
