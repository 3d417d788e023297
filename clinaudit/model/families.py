"""What differs between model families, outside their decoder blocks.

`Family` describes a model that is laid out as Llama is. A family that differs overrides that part in a small class
and names it in `FAMILIES`. `engine/parity.py` checks any model against transformers' own forward pass as it loads,
so a family that is not listed runs if `Family` describes it rightly, and is refused if not.
"""

from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

Rotary = tuple[Float[Tensor, "1 pos d_rotary"], Float[Tensor, "1 pos d_rotary"]]  # cosines and sines


class Family:
    """The parts and sizes of one loaded causal language model."""

    def __init__(self, model: Any):
        # A multimodal checkpoint keeps its language model, and that model's settings, one level down.
        self.decoder = model.get_decoder()
        self.config = self.decoder.config
        self.head = model.get_output_embeddings()
        self.blocks = list(self.decoder.layers)
        self.final_norm = self.decoder.norm
        self.key_heads: int = self.config.num_key_value_heads
        self.d_head: int = self.blocks[0].self_attn.head_dim
        self.attention_cap: float | None = getattr(self.config, "attn_logit_softcapping", None)

    @property
    def key_width(self) -> int:
        """The size of one token's keys in one layer."""
        return self.key_heads * self.d_head

    @property
    def context(self) -> int:
        """The most tokens that the engine runs."""
        rope = getattr(self.config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":
            # Past this length LongRoPE rotates every position anew, so a note's cached keys would be wrong.
            return rope["original_max_position_embeddings"]
        return self.config.max_position_embeddings

    def embed(self, ids: Int[Tensor, "batch pos"], dtype: torch.dtype) -> Float[Tensor, "batch pos d_model"]:
        return self.decoder.get_input_embeddings()(ids).to(dtype)

    def window(self, layer: int) -> int | None:
        """How many tokens a sliding-window layer attends to. None for full attention."""
        return getattr(self.blocks[layer].self_attn, "sliding_window", None)

    def rotary_kind(self, layer: int) -> str | None:
        """Layers of one kind share their rotary embeddings."""
        return None

    def rotary(self, kind: str | None, hidden: Tensor, positions: Int[Tensor, "1 pos"]) -> Rotary:
        """The rotary embeddings of `positions`, in the dtype and on the device of `hidden`."""
        return self.decoder.rotary_emb(hidden, positions)

    def scale_logits(self, logits: Tensor) -> Tensor:
        """What the model does to the output of its head."""
        cap = getattr(self.config, "final_logit_softcapping", None)
        return cap * torch.tanh(logits / cap) if cap else logits


class WindowInEveryLayer(Family):
    def window(self, layer: int) -> int | None:
        return self.config.sliding_window


class RotaryByLayerType(Family):
    """Sliding-window layers and full layers rotate at different frequencies."""

    def rotary_kind(self, layer: int) -> str | None:
        return self.config.layer_types[layer]

    def rotary(self, kind: str | None, hidden: Tensor, positions: Int[Tensor, "1 pos"]) -> Rotary:
        return self.decoder.rotary_emb(hidden, positions, kind)


class Gemma(Family):
    def embed(self, ids: Int[Tensor, "batch pos"], dtype: torch.dtype) -> Float[Tensor, "batch pos d_model"]:
        """Gemma scales its embeddings. A float32 pass over 16-bit weights must widen them first."""
        table = self.decoder.get_input_embeddings()
        return table.weight[ids].to(dtype) * table.embed_scale.to(dtype)


class Gemma3(Gemma, RotaryByLayerType):
    pass


class Granite(Family):
    def embed(self, ids: Int[Tensor, "batch pos"], dtype: torch.dtype) -> Float[Tensor, "batch pos d_model"]:
        return super().embed(ids, dtype) * self.config.embedding_multiplier

    def scale_logits(self, logits: Tensor) -> Tensor:
        return logits / self.config.logits_scaling


# By transformers' `model_type`. Each of these has a test against transformers' own forward pass.
FAMILIES: dict[str, type[Family]] = {
    "gemma2": Gemma,
    "gemma3": Gemma3,
    "gemma3_text": Gemma3,
    "granite": Granite,
    "llama": Family,
    "ministral": Family,
    "mistral": WindowInEveryLayer,
    "mixtral": WindowInEveryLayer,
    "olmo2": Family,
    "olmo3": RotaryByLayerType,
    "phi3": WindowInEveryLayer,
    "qwen2": Family,
    "qwen3": Family,
    "smollm3": Family,
}


def family_of(model: Any) -> Family:
    return FAMILIES.get(model.config.model_type, Family)(model)
