"""Keys and values that earlier tokens left, and which of them each new token attends to."""

from collections.abc import Mapping

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

KeysValues = tuple[Float[Tensor, "batch head pos d_head"], Float[Tensor, "batch head pos d_head"]]
Mask = Float[Tensor, "1 1 pos key"]


class KVCache:
    """Keys and values of the first `length` positions. With `keep`, a pass leaves its own here too.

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
        """Put `new` behind the first `start` of a layer's keys and values, and give them all."""
        keys, values = (
            torch.cat([self.layers[layer][part][:, :, :start].expand(len(own), -1, -1, -1), own], dim=2)
            if start
            else own.clone(memory_format=torch.contiguous_format)
            for part, own in enumerate(new)
        )
        self.layers[layer] = (keys, values)
        return keys, values


class GrowingKVCache(KVCache):
    """Room for a known number of keys and values, written in place. They may belong to several texts."""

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
        """Keep what every layer was last given, which stood at these positions in its own texts."""
        self._positions[self.length : self.length + len(positions)] = positions
        self.length += len(positions)


class Layout:
    """Where the new tokens of a pass stand in their texts.

    `sees` says which tokens each attends to, where they are not one text. It covers the new tokens alone, each of
    which then sees the whole past, or the past and the new tokens. No token sees one that is packed after it.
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
        """For some of the new tokens, over the keys up to the last of them."""
        own, keys = self.positions[piece.start : piece.stop, None], self._keys[: self._start + piece.stop]
        unseen = keys > own if self._sees is None else ~self._sees[piece.start : piece.stop, : len(keys)]
        if window and window < len(keys):
            unseen |= keys <= own - window
        return torch.zeros_like(unseen, dtype=dtype).masked_fill_(unseen, torch.finfo(dtype).min)[None, None]
