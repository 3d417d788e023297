"""The stock path: a TransformerLens pass with SAELens in a hook. It shares no arithmetic with the engine."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from transformer_lens.model_bridge.sources import build_bridge_from_module

from clinaudit.model.edits import Ablate, Edit, Erase, Reconstruct, Steer
from clinaudit.model.engine.outliers import TIMES_THE_MEDIAN


@dataclass(frozen=True)
class ReferencePass:
    lens: Float[Tensor, "layer answer"]
    output: Float[Tensor, " vocab"]
    activations: dict[int, Float[Tensor, "pos latent"]]


def _hook_name(layer: int) -> str:
    return f"blocks.{layer}.hook_resid_post"


class Reference:
    def __init__(self, model: Any, saes: Mapping[int, Any], z_max_counts_first_token: bool = False):
        # The bridge rewires the modules that it wraps, so it gets its own, over the same weights.
        twin = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
        twin.set_attn_implementation("eager")
        self._norm = copy.deepcopy(twin.get_decoder().norm).float()
        self._unembedding = twin.lm_head.weight
        self._config = twin.config.get_text_config()
        self._bridge = build_bridge_from_module(twin, type(twin).__name__, hf_config=twin.config)
        self._saes = saes
        self._z_max_counts_outliers = z_max_counts_first_token

    @torch.no_grad()
    def run(
        self,
        ids: Sequence[int],
        answer_ids: Sequence[int],
        edits: Sequence[Edit] = (),
        encode: Sequence[int] = (),
    ) -> ReferencePass:
        """One whole pass, read at the answers' first tokens. `encode` names the layers whose activations are wanted."""
        layers = range(self._config.num_hidden_layers)
        tokens = torch.tensor([ids], device=self._unembedding.device)
        with self._bridge.hooks(fwd_hooks=self._hooks(edits)):
            logits, cache = self._bridge.run_with_cache(
                tokens, names_filter=[_hook_name(layer) for layer in layers], logits_to_keep=1
            )
        last = torch.stack([cache[_hook_name(layer)][0, -1] for layer in layers]).float()
        lens = self._norm(last) @ self._unembedding[list(answer_ids)].float().T
        lens = lens / getattr(self._config, "logits_scaling", 1)
        if cap := getattr(self._config, "final_logit_softcapping", None):
            lens = cap * torch.tanh(lens / cap)
        activations = {layer: self._saes[layer].encode(cache[_hook_name(layer)][0]).cpu() for layer in encode}
        return ReferencePass(lens.cpu(), logits[0, -1].float().cpu(), activations)

    def write(self, ids: Sequence[int], edits: Sequence[Edit], count: int) -> Iterator[int]:
        """Greedy tokens, one at a time and without stopping, after an edited prompt."""
        tokens = torch.tensor([ids], device=self._unembedding.device)
        steps = self._bridge.generate_stream(
            tokens, count, max_tokens_per_yield=1, stop_at_eos=False, do_sample=False, verbose=False
        )
        with torch.no_grad(), self._bridge.hooks(fwd_hooks=self._hooks(edits)):
            first = next(steps)
        yield int(first[0, -1])
        with torch.no_grad():
            yield from (int(step[0, -1]) for step in steps)

    def _hooks(self, edits: Sequence[Edit]) -> list[tuple[str, Callable[..., Tensor]]]:
        return [
            (_hook_name(layer), self._editing(layer, [edit for edit in edits if edit.layer == layer]))
            for layer in {edit.layer for edit in edits}
        ]

    def _editing(self, layer: int, edits: Sequence[Edit]) -> Callable[..., Tensor]:
        if any(isinstance(edit, Erase) or getattr(edit, "control", None) is not None for edit in edits):
            raise ValueError("The reference edits latents, and has no erasure or random controls.")
        sae = self._saes[layer]

        def hook(residuals: Float[Tensor, "1 pos d_model"], hook: Any) -> Tensor:
            state = residuals[0].float()
            z = sae.encode(state)
            change = torch.zeros_like(z)
            norms = state.norm(dim=-1)
            ordinary = norms <= TIMES_THE_MEDIAN * norms.median()
            ordinary[0] = False
            for edit in edits:
                if isinstance(edit, Reconstruct):
                    state = torch.where(ordinary[:, None], sae.decode(z), state)
                elif isinstance(edit, Ablate):
                    change[ordinary, edit.latent.index] -= z[ordinary, edit.latent.index]
                elif isinstance(edit, Steer):
                    unit = edit.unit or (z if self._z_max_counts_outliers else z[ordinary]).max()
                    where = list(edit.positions) if edit.positions else slice(None)
                    change[where, edit.latent.index] += edit.alpha * unit
            return (state + _decoded_change(sae, residuals[0], change)).to(residuals.dtype)[None]

        return hook


def _decoded_change(
    sae: Any, state: Float[Tensor, "pos d_model"], change: Float[Tensor, "pos latent"]
) -> Float[Tensor, "pos d_model"]:
    normalises_tokens = sae.cfg.normalize_activations in ("layer_norm", "constant_norm_rescale")
    if not normalises_tokens and not getattr(sae.cfg, "rescale_acts_by_decoder_norm", False):
        changed = change.any(dim=0)
        return change[:, changed] @ sae.W_dec[changed]

    def decode(z: Tensor) -> Tensor:
        sae.encode(state)  # sets each token's scale, which decode uses up
        return sae.decode(z)

    return decode(change) - decode(torch.zeros_like(change))
