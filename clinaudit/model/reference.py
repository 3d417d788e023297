"""The stock path: a TransformerLens pass with SAELens in a hook. It shares no arithmetic with the engine.

Where TransformerLens has no adapter for a family, the same hooks go on transformers' own blocks.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from transformer_lens.factories.architecture_adapter_factory import SUPPORTED_ARCHITECTURES
from transformer_lens.model_bridge.sources import build_bridge_from_module

from clinaudit.model.edits import Ablate, Edit, Erase, Reconstruct, Steer
from clinaudit.model.engine.outliers import TIMES_THE_MEDIAN

Hooks = Mapping[int, Callable[..., Tensor]]  # by layer


@dataclass(frozen=True)
class ReferencePass:
    """The logit lens, the output logits and the SAEs' activations of one pass, on the CPU."""

    lens: Float[Tensor, "layer answer"]
    output: Float[Tensor, " vocab"]
    activations: dict[int, Float[Tensor, "pos latent"]]


def _hook_name(layer: int) -> str:
    return f"blocks.{layer}.hook_resid_post"


class _TransformerLens:
    def __init__(self, model: Any):
        self._layers = range(len(model.get_decoder().layers))
        self._bridge = build_bridge_from_module(model, type(model).__name__, hf_config=model.config)

    def run(self, tokens: Tensor, hooks: Hooks) -> tuple[Float[Tensor, " vocab"], list[Float[Tensor, "pos d_model"]]]:
        """The last token's logits, and the residuals after each block."""
        names = [_hook_name(layer) for layer in self._layers]
        with self._hooked(hooks):
            logits, cache = self._bridge.run_with_cache(tokens, names_filter=names, logits_to_keep=1)
        return logits[0, -1], [cache[name][0] for name in names]

    def write(self, tokens: Tensor, hooks: Hooks, count: int) -> Iterator[int]:
        steps = self._bridge.generate_stream(
            tokens, count, max_tokens_per_yield=1, stop_at_eos=False, do_sample=False, verbose=False
        )
        with self._hooked(hooks):
            first = next(steps)
        yield int(first[0, -1])
        yield from (int(step[0, -1]) for step in steps)

    def _hooked(self, hooks: Hooks) -> Any:
        return self._bridge.hooks(fwd_hooks=[(_hook_name(layer), hook) for layer, hook in hooks.items()])


class _Transformers:
    """The same two methods, with torch's forward hooks."""

    def __init__(self, model: Any):
        self._model = model

    def run(self, tokens: Tensor, hooks: Hooks) -> tuple[Float[Tensor, " vocab"], list[Float[Tensor, "pos d_model"]]]:
        output, residuals = self._forward(tokens, hooks)
        return output.logits[0, -1], residuals

    def write(self, tokens: Tensor, hooks: Hooks, count: int) -> Iterator[int]:
        kv_cache = None
        for _ in range(count):
            output, _residuals = self._forward(tokens, hooks if kv_cache is None else {}, kv_cache)
            tokens, kv_cache = output.logits.argmax(-1), output.past_key_values
            yield int(tokens)

    def _forward(self, tokens: Tensor, hooks: Hooks, kv_cache: Any = None) -> tuple[Any, list[Tensor]]:
        residuals: list[Tensor] = []

        def after_block(block: Any, inputs: Any, output: Tensor) -> Tensor:
            if hook := hooks.get(len(residuals)):
                output = hook(output)
            residuals.append(output[0])
            return output

        with ExitStack() as handles:
            for block in self._model.get_decoder().layers:
                handles.enter_context(block.register_forward_hook(after_block))
            return self._model(tokens, past_key_values=kv_cache, use_cache=True, logits_to_keep=1), residuals


class Reference:
    """What `clinaudit check`, the benchmarks and the tests compare the engine with."""

    def __init__(self, model: Any, saes: Mapping[int, Any], z_max_counts_first_token: bool = False):
        # The bridge rewires the modules that it wraps, so it gets its own, over the same weights.
        twin = copy.deepcopy(model, {id(weight): weight for weight in model.parameters()})
        twin.set_attn_implementation("eager")
        self._norm = copy.deepcopy(twin.get_decoder().norm).float()
        self._unembedding = twin.lm_head.weight
        self._config = twin.config.get_text_config()
        self._runner = _TransformerLens(twin) if type(twin).__name__ in SUPPORTED_ARCHITECTURES else _Transformers(twin)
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
        tokens = torch.tensor([ids], device=self._unembedding.device)
        logits, residuals = self._runner.run(tokens, self._hooks(edits))
        last = torch.stack([after_block[-1] for after_block in residuals]).float()
        lens = self._norm(last) @ self._unembedding[list(answer_ids)].float().T
        lens = lens / getattr(self._config, "logits_scaling", 1)
        if cap := getattr(self._config, "final_logit_softcapping", None):
            lens = cap * torch.tanh(lens / cap)
        activations = {layer: self._saes[layer].encode(residuals[layer]).cpu() for layer in encode}
        return ReferencePass(lens.cpu(), logits.float().cpu(), activations)

    @torch.no_grad()
    def write(self, ids: Sequence[int], edits: Sequence[Edit], count: int) -> Iterator[int]:
        """Greedy tokens, one at a time and without stopping, after an edited prompt."""
        tokens = torch.tensor([ids], device=self._unembedding.device)
        yield from self._runner.write(tokens, self._hooks(edits), count)

    def _hooks(self, edits: Sequence[Edit]) -> Hooks:
        layers = {edit.layer for edit in edits}
        return {layer: self._editing(layer, [edit for edit in edits if edit.layer == layer]) for layer in layers}

    def _editing(self, layer: int, edits: Sequence[Edit]) -> Callable[..., Tensor]:
        if any(isinstance(edit, Erase) or getattr(edit, "control", None) is not None for edit in edits):
            raise ValueError("The reference edits latents, and has no erasure or random controls.")
        sae = self._saes[layer]

        def hook(residuals: Float[Tensor, "1 pos d_model"], hook: Any = None) -> Tensor:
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
