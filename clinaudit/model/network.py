"""transformers' decoder blocks in a loop. All that differs between model families is here."""

import copy
import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

FAMILIES = ("gemma2", "llama", "mistral", "qwen3")

Hidden = Float[Tensor, "batch pos d_model"]
KeysValues = tuple[Float[Tensor, "batch head pos d_head"], Float[Tensor, "batch head pos d_head"]]

# This many of the likeliest tokens are unembedded again in float32; the rest hold almost no probability.
_EXACT_TOKENS = 64
_VALUES_PER_TENSOR = 4096


def attention_for(family: str) -> str:
    """SDPA cannot apply Gemma-2's soft cap on attention scores."""
    return "eager" if family == "gemma2" else "sdpa"


def fingerprint(tensors: Iterable[Tensor]) -> str:
    """A hash of evenly spaced values of every tensor. Any retraining changes it, and it takes milliseconds."""
    digest = hashlib.sha256()
    for tensor in tensors:
        flat = tensor.detach().flatten()
        digest.update(flat[:: len(flat) // _VALUES_PER_TENSOR + 1].float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


class Past:
    """Keys and values of the first `length` positions, offered to the blocks as their cache.

    The given tensors are never written to, so any number of passes can share them.
    """

    def __init__(self, length: int = 0, given: Mapping[int, KeysValues] | None = None, keep: bool = False):
        self.length = length
        self.layers = dict(given or {})
        self._keep = keep

    @property
    def positions(self) -> Int[Tensor, " key"]:
        return torch.arange(self.length)

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any) -> KeysValues:
        if self.length:
            keys, values = (
                torch.cat([old[:, :, : self.length].expand(len(new), -1, -1, -1), new], dim=2)
                for old, new in zip(self.layers[layer], (keys, values), strict=True)
            )
        if self._keep:
            self.layers[layer] = (keys, values)
        return keys, values


class Growing(Past):
    """Room for a known number of keys and values, written in place. They may belong to several texts."""

    def __init__(self, capacity: int):
        super().__init__()
        self.capacity = capacity
        self._positions = torch.zeros(capacity, dtype=torch.long)

    @property
    def positions(self) -> Int[Tensor, " key"]:
        return self._positions[: self.length]

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any) -> KeysValues:
        if layer not in self.layers:
            shape = (*keys.shape[:2], self.capacity, keys.shape[3])
            self.layers[layer] = (keys.new_empty(shape), values.new_empty(shape))
        all_keys, all_values = (room[:, :, : self.length + keys.shape[2]] for room in self.layers[layer])
        all_keys[:, :, self.length :], all_values[:, :, self.length :] = keys, values
        return all_keys, all_values

    def advance(self, positions: Int[Tensor, " pos"]) -> None:
        """Keep what every layer was last given, which stood at these positions in its own texts."""
        self._positions[self.length : self.length + len(positions)] = positions
        self.length += len(positions)


class _KeysAlone(Past):
    """Stops a block as soon as it has offered its keys and values, which is a fifth of its work."""

    class Offered(Exception):
        pass

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any) -> KeysValues:
        self.layers[layer] = (keys, values)
        raise self.Offered


class Network:
    """A stateless view of a causal language model: no hook or cache is ever left on it."""

    def __init__(self, model: Any):
        self.model = model.eval().requires_grad_(False)
        config = model.config
        self.n_layers: int = config.num_hidden_layers
        self.d_model: int = config.hidden_size
        self.context: int = config.max_position_embeddings
        self.device: torch.device = model.device
        self.dtype: torch.dtype = model.dtype
        # On longer pieces of a note, a CPU's matmul loses up to half its speed, depending on the exact length.
        self.piece_tokens = 512 if self.device.type == "cpu" else self.context
        key_width = model.model.layers[0].self_attn.k_proj.out_features
        self.cache_bytes_per_token: int = 2 * self.n_layers * key_width * self.dtype.itemsize
        self.stop_ids = {*torch.tensor(model.generation_config.eos_token_id or []).reshape(-1).tolist()}
        self._logit_cap: float | None = getattr(config, "final_logit_softcapping", None)
        self._final_norm = copy.deepcopy(model.model.norm).float()
        window = getattr(config, "sliding_window", None)
        self._windows: list[int | None]
        if config.model_type == "mistral":
            self._windows = [window] * self.n_layers
        else:
            self._windows = [getattr(block.self_attn, "sliding_window", None) for block in model.model.layers]

    def embed(self, rows: Sequence[Sequence[int]]) -> Hidden:
        """Short rows are padded on the right, where causal attention keeps padding from every real token."""
        width = max(map(len, rows))
        ids = torch.tensor([[*row, *[0] * (width - len(row))] for row in rows], device=self.device)
        return self.model.model.embed_tokens(ids).to(self.dtype)

    def run(
        self,
        hidden: Hidden,
        layers: range,
        past: Past,
        after_block: Callable[[int, Hidden], Hidden] = lambda _, hidden: hidden,
        sees: Bool[Tensor, "pos key"] | None = None,
    ) -> Hidden:
        """Run `layers` on positions that follow `past`. `after_block` sees `blocks.L.hook_resid_post`.

        `sees` says which tokens each attends to, where they are not one text. It covers the new tokens alone, each of
        which then sees the whole past, or the past and the new tokens.
        """
        end = past.length + hidden.shape[1]
        if sees is not None:
            sees = torch.nn.functional.pad(sees, (end - sees.shape[1], 0), value=True).to(self.device)
        positions = torch.arange(past.length, end, device=self.device) if sees is None else sees.sum(dim=1) - 1
        rotary = self.model.model.rotary_emb(hidden, positions[None])
        windows = {self._windows[layer] for layer in layers}
        masks = {window: self._mask(positions, past, window, sees) for window in windows}
        for layer in layers:
            hidden = self._block(layer)(
                hidden,
                attention_mask=masks[self._windows[layer]],
                position_embeddings=rotary,
                past_key_values=past,
            )
            hidden = after_block(layer, hidden)
        return hidden

    def run_in_pieces(
        self,
        ids: Sequence[int],
        layers: range,
        past: Past,
        after_block: Callable[[int, Hidden], Hidden] = lambda _, hidden: hidden,
    ) -> Hidden:
        """Run one text after a `past` that keeps what it is given, and leave the text in it."""
        outputs = []
        for piece in self.embed([ids]).split(self.piece_tokens, dim=1):
            outputs.append(self.run(piece, layers, past, after_block))
            past.length += piece.shape[1]
        return torch.cat(outputs, dim=1)

    def keys_values(self, hidden: Hidden, layer: int) -> KeysValues:
        """One block's keys and values for the opening positions, where nothing needs its output."""
        past = _KeysAlone()
        with suppress(past.Offered):
            self.run(hidden, range(layer, layer + 1), past)
        return past.layers[layer]

    def lens(
        self, residuals: Float[Tensor, "row d_model"], tokens: Int[Tensor, " token"]
    ) -> Float[Tensor, "row token"]:
        """Logits of `tokens` alone, in float32, each row normalised by its own statistics."""
        rows = self.model.lm_head.weight[tokens].float()
        return self._cap(self._final_norm(residuals.float()) @ rows.T)

    def rough_logits(self, residuals: Float[Tensor, "row d_model"]) -> Float[Tensor, "row vocab"]:
        return self._cap(self.model.lm_head(self._final_norm(residuals.float()).to(self.model.dtype)).float())

    def logits(self, residuals: Float[Tensor, "row d_model"], exact: Sequence[int] = ()) -> Float[Tensor, "row vocab"]:
        """All logits, with the likeliest and the `exact` tokens free of a 16-bit head's coarse steps."""
        logits = self.rough_logits(residuals)
        likeliest = logits.topk(min(_EXACT_TOKENS, logits.shape[1])).indices
        for row, top in enumerate(likeliest):
            tokens = torch.cat([top, top.new_tensor(exact)])
            logits[row, tokens] = self.lens(residuals[row, None], tokens)[0]
        return logits

    def _block(self, layer: int) -> Callable[..., Hidden]:
        return self.model.model.layers[layer]

    def _cap(self, logits: Tensor) -> Tensor:
        return self._logit_cap * torch.tanh(logits / self._logit_cap) if self._logit_cap else logits

    def _mask(
        self, positions: Int[Tensor, " pos"], past: Past, window: int | None, sees: Bool[Tensor, "pos key"] | None
    ) -> Float[Tensor, "1 1 pos key"] | None:
        end = past.length + len(positions)
        reach = window or end
        plainly_causal = sees is None and end <= reach and len(positions) in (1, end)
        if plainly_causal and self.model.config._attn_implementation == "sdpa":
            return None  # SDPA's own causal kernel, which is faster than any mask
        keys = torch.cat([past.positions.to(self.device), positions])
        hidden = (keys > positions[:, None]) | (keys <= positions[:, None] - reach)
        if sees is not None:
            hidden |= ~sees
        mask = torch.zeros(hidden.shape, dtype=self.dtype, device=self.device)
        return mask.masked_fill_(hidden, torch.finfo(self.dtype).min)[None, None]


class Float32Network(Network):
    """The same 16-bit weights run in float32, one block at a time, to measure what rounding does.

    It takes one block's memory, where a second copy of the model would take twice the first's.
    """

    def __init__(self, model: Any):
        super().__init__(model)
        self.cache_bytes_per_token *= torch.float32.itemsize // self.dtype.itemsize
        self.dtype = torch.float32
        blocks = model.model.layers
        self._scratch = {
            name: torch.nn.Parameter(weight.to(torch.float32, copy=True), requires_grad=False)
            for name, weight in blocks[0].named_parameters()
        }
        # Twins of the blocks, which all read their weights from the scratch space.
        self._twins = [
            copy.deepcopy(block, {id(weight): self._scratch[name] for name, weight in block.named_parameters()})
            for block in blocks
        ]

    def _block(self, layer: int) -> Callable[..., Hidden]:
        for name, weight in self.model.model.layers[layer].named_parameters():
            self._scratch[name].copy_(weight)
        return self._twins[layer]
