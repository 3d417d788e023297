"""transformers' decoder blocks in a loop, with the embedding before them and the head after."""

import copy
import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from types import MappingProxyType
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from clinaudit.model.answers import Ids
from clinaudit.model.engine.fitted_lens import LensWeights
from clinaudit.model.engine.kernels import fastest, twin_blocks
from clinaudit.model.engine.kv_cache import KeysValues, KVCache, Layout, Mask
from clinaudit.model.families import Rotary, family_of
from clinaudit.scheduler import give_way

Hidden = Float[Tensor, "batch pos d_model"]
Editors = Mapping[int, Callable[[Hidden], Hidden]]  # by layer
Watcher = Callable[[int, Hidden], None]

NO_EDITORS: Editors = MappingProxyType({})

# This many of the likeliest tokens are unembedded again in float32; the rest hold almost no probability.
_EXACT_TOKENS = 64
_VALUES_PER_TENSOR = 4096
_KERNEL_ROWS = 32


def unwatched(layer: int, hidden: Hidden) -> None:
    pass


def fingerprint(tensors: Iterable[Tensor]) -> str:
    """A hash of evenly spaced values of every tensor. Any retraining changes it, and it takes milliseconds."""
    digest = hashlib.sha256()
    for tensor in tensors:
        flat = tensor.detach().flatten()
        digest.update(flat[:: len(flat) // _VALUES_PER_TENSOR + 1].float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


class _ChunkCache:
    """Stands in for transformers' KV cache while a block runs one chunk of a pass."""

    class KeysStored(Exception):
        """Stops a block whose output nobody needs as soon as it has given its keys and values."""

    def __init__(self, kv_cache: KVCache, layer: int, start: int, keys_alone: bool):
        self._kv_cache, self._layer, self._start, self._keys_alone = kv_cache, layer, start, keys_alone

    def update(self, keys: Tensor, values: Tensor, *_: Any) -> KeysValues:
        keys_values = self._kv_cache.extend(self._layer, self._start, (keys, values))
        if self._keys_alone:
            raise self.KeysStored
        return keys_values


class Network:
    """A stateless view of a causal language model: no hook or cache is ever left on it."""

    def __init__(self, model: Any):
        self.model = model.eval().requires_grad_(False)
        self.family = family = family_of(model)
        self.n_layers = len(family.blocks)
        self.d_model: int = family.config.hidden_size
        self.context = family.context
        self.device: torch.device = model.device
        self.dtype: torch.dtype = model.dtype
        self.blocks = twin_blocks(family)
        self._head = fastest(family.head)
        on_cpu = self.device.type == "cpu"
        # A CPU is at its matmul limit by a few hundred tokens; a GPU needs thousands.
        self.batch_tokens = 8192 if self.device.type == "cuda" else 768
        # A block takes a long text in chunks. Attention then skips the later ones, and its scores stay small.
        self.piece_tokens = 256 if on_cpu else 2048
        # On a CPU a batch of edits is little faster than one after another.
        self.batches_edits = not on_cpu
        self._uses_sdpa = not on_cpu and family.attention_cap is None
        self.cache_bytes_per_token: int = 2 * self.n_layers * family.key_width * self.dtype.itemsize
        # The chat template's end of turn is often missing here: see `Prompter.stop_ids`.
        end = model.generation_config.eos_token_id
        self.stop_ids: set[int] = {end} if isinstance(end, int) else set(end or ())
        self.fitted_lenses: dict[frozenset[Ids], LensWeights] = {}  # by the answers that each was fitted for
        self.windows = [family.window(layer) for layer in range(self.n_layers)]
        self._rotary_kinds = {family.rotary_kind(layer) for layer in range(self.n_layers)}
        self._final_norm = copy.deepcopy(family.final_norm).float()

    def embed(self, rows: Sequence[Sequence[int]]) -> Hidden:
        """Short rows are padded on the right, where causal attention keeps padding from every real token."""
        width = max(map(len, rows))
        ids = torch.tensor([[*row, *[0] * (width - len(row))] for row in rows], device=self.device)
        return self.family.embed(ids, self.dtype)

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
        """Run `layers` on positions that follow `kv_cache`, laid out as `sees` says (see `Layout`).

        `editors` change `blocks.L.hook_resid_post`, and then `watch` reads it. With `last`, the top layer's output
        may hold only that many closing positions.
        """
        count = hidden.shape[1]
        layout = Layout(kv_cache, count, sees, self.device)
        rotary = self.rotary_embeddings(hidden, layout)
        mask = cache(partial(self._mask, layout))
        for layer in layers:
            give_way()
            unread = count - last if last is not None and layer == layers[-1] and layer not in editors else 0
            block, outputs = self._block(layer), [hidden[:, :0]]
            cos, sin = rotary[self.family.rotary_kind(layer)]
            for piece in (*self._pieces(0, unread), *self._pieces(unread, count)):
                rows = slice(piece.start, piece.stop)
                with suppress(_ChunkCache.KeysStored):
                    output = block(
                        hidden[:, rows],
                        attention_mask=mask(piece, self.windows[layer]),
                        position_embeddings=(cos[:, rows], sin[:, rows]),
                        past_key_values=_ChunkCache(
                            kv_cache, layer, kv_cache.length + piece.start, piece.start < unread
                        ),
                    )
                    outputs.append(output)
            if not kv_cache.keep:
                del kv_cache.layers[layer]
            hidden = outputs[1] if len(outputs) == 2 else torch.cat(outputs, dim=1)
            hidden = editors[layer](hidden) if layer in editors else hidden
            watch(layer, hidden)
        return hidden

    def rotary_embeddings(self, hidden: Hidden, layout: Layout) -> dict[str | None, Rotary]:
        """Of a pass's new tokens, for each kind of layer."""
        return {kind: self.family.rotary(kind, hidden, layout.positions[None]) for kind in self._rotary_kinds}

    def lens(
        self, residuals: Float[Tensor, "*run row d_model"], tokens: Int[Tensor, "*run token"]
    ) -> Float[Tensor, "*run row token"]:
        """The logit lens: the final norm and the head's rows for `tokens` alone, in float32."""
        head = self.family.head
        logits = self._final_norm(residuals.float()) @ head.weight[tokens].float().mT
        return self.family.scale_logits(logits if head.bias is None else logits + head.bias[tokens].unsqueeze(-2))

    def rough_logits(self, residuals: Float[Tensor, "row d_model"]) -> Float[Tensor, "row vocab"]:
        """All logits, rounded to the dtype of the head."""
        normalised = self._final_norm(residuals.float()).to(self.family.head.weight.dtype)
        return self.family.scale_logits(self._head(normalised).float())

    def logits(self, residuals: Float[Tensor, "row d_model"], exact: Sequence[int] = ()) -> Float[Tensor, "row vocab"]:
        """All logits. Those of the likeliest tokens and of `exact` are computed again in float32."""
        logits = self.rough_logits(residuals)
        likeliest = logits.topk(min(_EXACT_TOKENS, logits.shape[1])).indices
        if exact:
            likeliest = torch.cat([likeliest, likeliest.new_tensor(exact).expand(len(logits), -1)], dim=1)
        return logits.scatter_(1, likeliest, self.lens(residuals[:, None], likeliest)[:, 0])

    def _block(self, layer: int) -> Callable[..., Hidden]:
        return self.blocks[layer]

    def _pieces(self, start: int, stop: int) -> list[range]:
        """The chunks that a block runs in turn. They are of even length, since even a short one reads every weight."""
        most = min(self.piece_tokens, self.batch_tokens)
        even = (stop - start) / math.ceil((stop - start) / most) if stop > start else most
        size = min(most, _KERNEL_ROWS * math.ceil(even / _KERNEL_ROWS))
        return [range(first, min(first + size, stop)) for first in range(start, stop, size)]

    def _mask(self, layout: Layout, piece: range, window: int | None) -> Mask | None:
        return None if self._uses_sdpa and layout.is_causal(piece, window) else layout.mask(piece, window, self.dtype)


class Float32Network(Network):
    """The same 16-bit weights run in float32, one block at a time, which removes the rounding of activations.

    It takes one more block's memory, where a second copy of the model would take twice the first's.
    """

    def __init__(self, model: Any):
        super().__init__(model)
        self.cache_bytes_per_token *= torch.float32.itemsize // self.dtype.itemsize
        self.dtype = torch.float32
        self._scratch: dict[tuple[str, torch.Size], torch.nn.Parameter] = {}
        self.blocks = twin_blocks(self.family, self._scratch_for)

    def _scratch_for(self, name: str, weight: Tensor) -> torch.nn.Parameter:
        """The float32 room that every block's weight of this name and shape takes turns in."""
        if (key := (name, weight.shape)) not in self._scratch:
            with torch.inference_mode(False):  # or a gradient could not use it
                self._scratch[key] = torch.nn.Parameter(
                    torch.empty_like(weight, dtype=torch.float32), requires_grad=False
                )
        return self._scratch[key]

    def _block(self, layer: int) -> Callable[..., Hidden]:
        for name, weight in self.family.blocks[layer].named_parameters():
            self._scratch_for(name, weight).copy_(weight)
        return self.blocks[layer]
