"""A study's prompts, packed into as few passes as fit. Nothing is cached, since each is seen once."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.model.editing import Residuals
from clinaudit.model.edits import Edits
from clinaudit.model.engine import Engine, Ids
from clinaudit.model.network import Hidden, Past
from clinaudit.model.outcome import Outcome
from clinaudit.model.prompts import Prompt
from clinaudit.model.steps import Steps
from clinaudit.model.tree import Tree


@dataclass(frozen=True)
class Nudge:
    """A vector added to the prompt's last token at one layer. It costs one more token, not one more pass."""

    layer: int
    vector: Float[Tensor, " d_model"]


@dataclass(frozen=True)
class Pass:
    outcome: Outcome
    nudged: list[Outcome]
    residuals: dict[int, Residuals]


def together(
    engine: Engine,
    prompts: Sequence[Prompt],
    edits: Edits = (),
    watch: Collection[int] = (),
    nudges: Mapping[Prompt, Sequence[Nudge]] | None = None,
    last_only: bool = False,
) -> Steps[list[Pass]]:
    """Every prompt under the same edits, with its residuals, or its last token's, at the layers in `watch`.

    Steering is sized by each prompt's own activations, so it goes through `Engine.edited`.
    """
    passes: list[Pass] = []
    for pack in _packs(prompts, engine.pack_tokens):
        run = _Run(engine, pack[0], edits, watch, last_only)
        chunks: Iterable[list[Prompt]] = [pack]
        if Tree.size([prompt.ids for prompt in pack]) > engine.pack_tokens:
            # The pack is about one note. That goes first by itself, where attention needs no mask.
            run.begin_with(pack[0].through_note)
            chunks = engine.batches(pack, lambda prompt: len(prompt.after_note))
            yield
        for chunk in chunks:
            passes += run.finish(chunk, nudges or {})
            yield
    return passes


def perplexities(engine: Engine, texts: Sequence[Ids]) -> Steps[list[float]]:
    """Of each text alone, from its second token on."""
    network, found = engine.network, []
    for batch in engine.batches(list(texts), len):
        with engine.owning():
            hidden = network.run(network.embed(batch), range(network.n_layers), Past())
            for ids, row in zip(batch, hidden, strict=True):
                following = torch.tensor(ids[1:], device=row.device, dtype=torch.long)
                loss = torch.nn.functional.cross_entropy(network.rough_logits(row[: len(following)]), following)
                found.append(float(loss.exp()))
        yield
    return found


def _packs(prompts: Sequence[Prompt], budget: int) -> Iterator[list[Prompt]]:
    """Neighbouring prompts about one note stay together."""
    pack: list[Prompt] = []
    for _, group in itertools.groupby(prompts, key=lambda prompt: prompt.through_note):
        more = list(group)
        if pack and Tree.size([prompt.ids for prompt in (*pack, *more)]) > budget:
            yield pack
            pack = []
        pack += more
    if pack:
        yield pack


class _Run:
    def __init__(self, engine: Engine, first: Prompt, edits: Edits, watch: Collection[int], last_only: bool):
        self._engine, self._last_only = engine, last_only
        self._edit_rows = engine.editor(first, [edits])
        self._layers, self._stem = range(engine.network.n_layers), Past(keep=True)
        self._seen: dict[int, list[Residuals]] = {layer: [] for layer in watch}

    def begin_with(self, ids: Ids) -> None:
        def after_block(layer: int, hidden: Hidden) -> Hidden:
            hidden = self._edit_rows(layer, hidden, self._stem.length)
            if layer in self._seen and not self._last_only:
                self._seen[layer].append(hidden[0])
            return hidden

        with self._engine.owning():
            self._engine.network.run_in_pieces(ids, self._layers, self._stem, after_block)

    def finish(self, prompts: list[Prompt], nudges: Mapping[Prompt, Sequence[Nudge]]) -> list[Pass]:
        network, start = self._engine.network, self._stem.length
        tree = Tree([prompt.ids[start:] for prompt in prompts])
        own = [nudges.get(prompt, ()) for prompt in prompts]
        ends = [[path[-1], *tree.copies(path[-1], len(each))] for path, each in zip(tree.paths, own, strict=True)]
        added = [pair for places, each in zip(ends, own, strict=True) for pair in zip(places[1:], each, strict=True)]
        lasts, seen = [], {}

        def after_block(layer: int, hidden: Hidden) -> Hidden:
            hidden = self._edit_rows(layer, hidden, start)
            for place, nudge in added:
                if nudge.layer == layer:
                    hidden[0, place] += nudge.vector.to(hidden)
            if layer in self._seen:
                seen[layer] = hidden[0]
            lasts.append(hidden[0, list(itertools.chain(*ends))])
            return hidden

        with self._engine.owning():
            network.run(network.embed([tree.ids]), self._layers, Past(start, self._stem.layers), after_block, tree.sees)
            passes = []
            for prompt, path, last in zip(
                prompts, tree.paths, torch.stack(lasts, dim=1).split(list(map(len, ends))), strict=True
            ):
                outcome, *nudged = self._engine.read(prompt, last)
                places = path[-1:] if self._last_only else path
                passes.append(
                    Pass(
                        outcome,
                        nudged,
                        {layer: torch.cat([*self._seen[layer], each[places]]) for layer, each in seen.items()},
                    )
                )
        return passes
