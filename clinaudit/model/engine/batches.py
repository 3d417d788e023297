"""A study's prompts, packed into as few passes as fit. Nothing is cached, since each is seen once."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.model.edits import Edits
from clinaudit.model.engine.apply_edits import Residuals
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.kv_cache import KVCache
from clinaudit.model.engine.network import Hidden
from clinaudit.model.engine.prefix_tree import Ids, PrefixTree, shared_length
from clinaudit.model.prompts import Prompt
from clinaudit.model.readout import Readout
from clinaudit.scheduler import Steps


@dataclass(frozen=True)
class Nudge:
    """A vector added to the prompt's last token at one layer. It costs one more token, not one more pass."""

    layer: int
    vector: Float[Tensor, " d_model"]


@dataclass(frozen=True)
class Pass:
    readout: Readout
    nudged: list[Readout]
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
    for pack, fits in _packs(prompts, engine.pack_tokens):
        run = _Run(engine, edits, watch, last_only)
        chunks: Iterable[list[Prompt]] = [pack]
        if not fits:
            # The pack is about one note. That goes first by itself, and its questions follow in batches.
            run.begin_with(pack[0])
            chunks = engine.batches(pack, lambda prompt: len(prompt.after_note))
            yield
        for chunk in chunks:
            passes += run.finish(chunk, nudges or {})
            yield
    return passes


def answers(engine: Engine, prompts: Sequence[Prompt]) -> Steps[list[Readout]]:
    return [each.readout for each in (yield from together(engine, prompts))]


def perplexities(engine: Engine, texts: Sequence[Ids]) -> Steps[list[float]]:
    """Of each text alone, from its second token on."""
    network, found = engine.network, []
    for batch in engine.batches(list(texts), len):
        with engine.owning():
            hidden = network.run(network.embed(batch), range(network.n_layers), KVCache())
            for ids, row in zip(batch, hidden, strict=True):
                following = torch.tensor(ids[1:], device=row.device, dtype=torch.long)
                loss = torch.nn.functional.cross_entropy(network.rough_logits(row[: len(following)]), following)
                found.append(float(loss.exp()))
        yield
    return found


def _packs(prompts: Sequence[Prompt], budget: int) -> Iterator[tuple[list[Prompt], bool]]:
    """Each pack, and whether it fits the budget. Neighbouring prompts about one note stay together."""
    pack: list[Prompt] = []
    size = 0
    for _, group in itertools.groupby(prompts, key=lambda prompt: prompt.through_note):
        more = list(group)
        alone = PrefixTree.size([prompt.ids for prompt in more])
        # An upper bound, since a note may share more with another than with its neighbour.
        added = alone - shared_length(pack[-1].ids, more[0].ids) if pack else alone
        if pack and size + added > budget:
            yield pack, size <= budget
            pack, size, added = [], 0, alone
        pack, size = pack + more, size + added
    if pack:
        yield pack, size <= budget


class _Run:
    def __init__(self, engine: Engine, edits: Edits, watch: Collection[int], last_only: bool):
        self._engine, self._edits, self._watch, self._last_only = engine, edits, watch, last_only
        self._layers, self._stem = range(engine.network.n_layers), KVCache(keep=True)
        self._seen: dict[int, list[Residuals]] = {layer: [] for layer in watch}

    def begin_with(self, prompt: Prompt) -> None:
        network, wanted = self._engine.network, () if self._last_only else self._watch

        def record(layer: int, hidden: Hidden) -> None:
            if layer in wanted:
                self._seen[layer].append(hidden[0])

        with self._engine.owning():
            editors, hidden = self._engine.editors(prompt, [self._edits], 0), network.embed([prompt.through_note])
            last = None if self._layers[-1] in wanted else 0
            network.run(hidden, self._layers, self._stem, editors, record, last=last)
        self._stem.length = len(prompt.through_note)

    def finish(self, prompts: list[Prompt], nudges: Mapping[Prompt, Sequence[Nudge]]) -> list[Pass]:
        network, start = self._engine.network, self._stem.length
        tree = PrefixTree([prompt.ids[start:] for prompt in prompts])
        own = [nudges.get(prompt, ()) if nudges else () for prompt in prompts]
        ends = [[path[-1], *tree.copies(path, len(each))] for path, each in zip(tree.paths, own, strict=True)]
        added = [pair for places, each in zip(ends, own, strict=True) for pair in zip(places[1:], each, strict=True)]
        read_at = torch.tensor(list(itertools.chain(*ends)), device=network.device)
        edits = self._engine.editors(prompts[0], [self._edits], start)
        lasts, seen = [], {}

        def edit(layer: int, hidden: Hidden) -> Hidden:
            hidden = edits[layer](hidden) if layer in edits else hidden
            for place, nudge in added:
                if nudge.layer == layer:
                    hidden[0, place] += nudge.vector.to(hidden)
            return hidden

        def record(layer: int, hidden: Hidden) -> None:
            if layer in self._watch:
                seen[layer] = hidden[0]
            lasts.append(hidden[0, read_at])

        editors = {layer: partial(edit, layer) for layer in {*edits, *(nudge.layer for _, nudge in added)}}
        with self._engine.owning():
            kv_cache = KVCache(start, self._stem.layers)
            network.run(network.embed([tree.ids]), self._layers, kv_cache, editors, record, tree.sees)
            asked = [prompt.answer_ids for prompt, places in zip(prompts, ends, strict=True) for _ in places]
            readouts = iter(self._engine.read(asked, torch.stack(lasts, dim=1)))
            passes = []
            for path, places in zip(tree.paths, ends, strict=True):
                readout, *nudged = itertools.islice(readouts, len(places))
                wanted = path[-1:] if self._last_only else path
                residuals = {layer: torch.cat([*self._seen[layer], each[wanted]]) for layer, each in seen.items()}
                passes.append(Pass(readout, nudged, residuals))
        return passes
