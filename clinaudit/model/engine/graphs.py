"""Passes as CUDA graphs, so that a GPU does not wait for Python to launch each of a thousand kernels.

A graph is a stretch of blocks at fixed sizes and addresses. So a pass is padded to a bucket, and all that varies
is copied into tensors that never move: the residual, the mask, the positions and the earlier keys. Edits are applied
to the residual between stretches, and so need no capture. Any other device runs the same stretches directly.
"""

import itertools
import math
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from cachetools import LRUCache
from jaxtyping import Bool, Int
from torch import Tensor

from clinaudit.errors import AuditError
from clinaudit.model.engine.kv_cache import GrowingKVCache, KeysValues, KVCache, Layout, Mask
from clinaudit.model.engine.network import NO_EDITORS, Editors, Hidden, Network, Watcher, unwatched
from clinaudit.model.families import Rotary
from clinaudit.scheduler import give_way

Graph = Callable[[], None]

ROW_STEP = 128
_KEY_STEP = 256
_MOST_ROWS, _MOST_KEYS, _MOST_GRAPHS = 4096, 8192, 256
_REPLAY_TOLERANCE = 0.02  # of the largest value: two steps of bfloat16 and some more


def bucket(count: int) -> int:
    """The padded length of a pass. A short pass is bound by reading the weights, so its padding is free."""
    step = ROW_STEP if count <= 8 * ROW_STEP else 2 * ROW_STEP
    return 2 ** math.ceil(math.log2(count)) if count <= ROW_STEP else step * math.ceil(count / step)


class _Slots:
    """Stands in for transformers' KV cache in a graph: it writes new keys and values into fixed tensors."""

    def __init__(self, room: KeysValues, places: Int[Tensor, " pos"], length: int):
        self._room, self._places, self._length = room, places, length

    def update(self, keys: Tensor, values: Tensor, *_: Any) -> KeysValues:
        every_key, every_value = self._room
        every_key.index_copy_(2, self._places, keys)
        every_value.index_copy_(2, self._places, values)
        return every_key[:, :, : self._length], every_value[:, :, : self._length]


def _run_block(
    block: Any,
    hidden: Hidden,
    mask: Mask,
    rotary: Rotary,
    room: KeysValues,
    places: Int[Tensor, " pos"],
) -> Hidden:
    slots = _Slots(room, places, mask.shape[3])
    return block(hidden, attention_mask=mask, position_embeddings=rotary, past_key_values=slots)


class CapturedNetwork(Network):
    """A network that replays a captured graph for any pass of one row that fits its fixed tensors."""

    def __init__(self, model: Any, compiled: bool = False):
        super().__init__(model)
        self.batches_edits = False  # a graph takes one row, and leaves no launches for a batch to save
        self._run_block = torch.compile(_run_block, dynamic=True, fullgraph=True) if compiled else _run_block
        self._most_rows = min(_MOST_ROWS, bucket(self.context))
        self._most_keys = min(_MOST_KEYS, 2 * _KEY_STEP * math.ceil(self.context / _KEY_STEP))
        zeros = partial(torch.zeros, dtype=self.dtype, device=self.device)
        room = (self.n_layers, 1, self.family.key_heads, self._most_keys, self.family.d_head)
        self._room = (zeros(room), zeros(room))
        # What enters each block, and what leaves the last.
        self._residuals = zeros(self.n_layers + 1, self._most_rows, self.d_model)
        self._rotary = self.rotary_embeddings(
            self._residuals[:1], Layout(KVCache(), self._most_rows, None, self.device)
        )
        self._masks = {window: zeros(self._most_rows * self._most_keys) for window in {None, *self.windows}}
        self._places = torch.zeros(self._most_rows, dtype=torch.long, device=self.device)
        self._graphs: LRUCache[tuple[range, int, int], Graph] = LRUCache(_MOST_GRAPHS)
        self._capture = _CudaCapture(self.device) if self.device.type == "cuda" else lambda run: run
        # The generation whose KV cache is in the fixed tensors already, and its length.
        self._resident: tuple[weakref.ref[KVCache], int] | None = None

    def run(
        self,
        hidden: Hidden,
        layers: range,
        kv_cache: KVCache,
        editors: Editors = NO_EDITORS,
        watch: Watcher = unwatched,
        sees: Bool[Tensor, "pos key"] | None = None,
        last: int | None = None,
    ) -> Hidden:
        rows = bucket(count := hidden.shape[1])
        keys = _KEY_STEP * math.ceil((kv_cache.length + rows) / _KEY_STEP)
        fits = rows <= min(self._most_rows, self.batch_tokens) and keys <= self._most_keys
        if not (fits and layers and len(hidden) == 1) or hidden.requires_grad:
            return super().run(hidden, layers, kv_cache, editors, watch, sees, last)
        give_way()  # only here: from now on the fixed tensors hold this pass
        self._load_kv_cache(kv_cache, layers, keys)
        self._load_layout(hidden, Layout(kv_cache, count, sees, self.device), kv_cache.length, rows, keys)
        cuts = sorted({layers.start, layers.stop, *(layer + 1 for layer in editors if layer in layers)})
        for stretch in itertools.starmap(range, itertools.pairwise(cuts)):
            self._residuals[stretch.start, :count] = hidden[0]
            self._residuals[stretch.start, count:rows] = 0
            self._replay(stretch, rows, keys)
            outputs = self._residuals[stretch.start + 1 : stretch.stop + 1, None, :count].clone()
            for layer, output in zip(stretch, outputs, strict=True):
                hidden = editors[layer](output) if layer in editors else output
                watch(layer, hidden)
        if kv_cache.keep:
            new = (
                room[layers.start : layers.stop, :, :, kv_cache.length : kv_cache.length + count] for room in self._room
            )
            for layer, new_keys, new_values in zip(layers, *new, strict=True):
                kv_cache.extend(layer, kv_cache.length, (new_keys, new_values))
        if isinstance(kv_cache, GrowingKVCache) and len(layers) == self.n_layers:
            self._resident = (weakref.ref(kv_cache), kv_cache.length + count)
        return hidden

    def _load_kv_cache(self, kv_cache: KVCache, layers: range, keys: int) -> None:
        resident, self._resident = self._resident, None
        for part, room in enumerate(self._room):
            if kv_cache.length and resident != (weakref.ref(kv_cache), kv_cache.length):
                for layer in layers:
                    room[layer, :, :, : kv_cache.length] = kv_cache.layers[layer][part][:, :, : kv_cache.length]
            # A mask does not hide an earlier pass's overflow, since zero times infinity is not zero.
            room[..., kv_cache.length : keys, :] = 0

    def _load_layout(self, hidden: Hidden, layout: Layout, start: int, rows: int, keys: int) -> None:
        count = hidden.shape[1]
        torch.arange(start, start + rows, out=self._places[:rows])
        for kind, rotary in self.rotary_embeddings(hidden, layout).items():
            for fixed, values in zip(self._rotary[kind], rotary, strict=True):
                fixed[:, :count] = values
        for window in {self._window(layer, keys) for layer in range(self.n_layers)}:
            mask = self._fixed_mask(window, rows, keys).fill_(torch.finfo(self.dtype).min)
            mask[..., :count, : start + count] = layout.mask(range(count), window, self.dtype)
            mask[..., count:, 0] = 0  # SDPA can give NaN for padding that sees nothing

    def _window(self, layer: int, keys: int) -> int | None:
        return window if (window := self.windows[layer]) and window < keys else None

    def _fixed_mask(self, window: int | None, rows: int, keys: int) -> Mask:
        return self._masks[window][: rows * keys].view(1, 1, rows, keys)

    def _replay(self, stretch: range, rows: int, keys: int) -> None:
        if graph := self._graphs.get((stretch, rows, keys)):
            return graph()
        run, output = partial(self._run_stretch, stretch, rows, keys), self._residuals[stretch.stop, :rows]
        run()
        expected, graph = output.clone(), self._capture(run)
        output.zero_()
        graph()
        allowed = _REPLAY_TOLERANCE * float(expected.nan_to_num().abs().max())
        if not torch.allclose(output, expected, atol=allowed, equal_nan=True):
            raise AuditError("A CUDA graph gave other numbers than the pass that it captured. Unset CLINAUDIT_GRAPHS.")
        self._graphs[stretch, rows, keys] = graph
        return None

    def _run_stretch(self, stretch: range, rows: int, keys: int) -> None:
        hidden = self._residuals[stretch.start, :rows][None]
        for layer in stretch:
            mask = self._fixed_mask(self._window(layer, keys), rows, keys)
            cos, sin = self._rotary[self.family.rotary_kind(layer)]
            room, rotary = (self._room[0][layer], self._room[1][layer]), (cos[:, :rows], sin[:, :rows])
            hidden = self._run_block(self.blocks[layer], hidden, mask, rotary, room, self._places[:rows])
            self._residuals[layer + 1, :rows] = hidden[0]


class _CudaCapture:
    """Captures graphs into one memory pool. They can be replayed in any order, since none leaves a result in it."""

    def __init__(self, device: torch.device):
        self._device, self._stream = device, torch.cuda.Stream(device)
        self._first: torch.cuda.CUDAGraph | None = None  # the pool lives as long as one of its graphs

    def __call__(self, run: Graph) -> Graph:
        graph, pool = torch.cuda.CUDAGraph(), self._first.pool() if self._first else None
        with torch.cuda.device(self._device):
            # What a library sets up on its first use of a stream must not be captured.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                run()
            torch.cuda.current_stream().wait_stream(self._stream)
            with torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local"):
                run()
        self._first = self._first or graph
        return graph.replay
