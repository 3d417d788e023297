"""A study's prompts, packed into as few passes as fit. Nothing is cached, since each is seen once."""

import itertools
from collections.abc import Collection, Iterator, Sequence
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
    nudges: Sequence[Nudge] = (),
) -> Steps[list[Pass]]:
    """Every prompt under the same edits, with its residuals at the layers in `watch`.

    Steering is sized by each prompt's own activations, so it goes through `Engine.edited`.
    """
    passes: list[Pass] = []
    for pack in _packs(prompts, engine.batch_tokens):
        with engine.owning():
            passes += _run(engine, pack, edits, watch, nudges)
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


def _run(
    engine: Engine, prompts: list[Prompt], edits: Edits, watch: Collection[int], nudges: Sequence[Nudge]
) -> list[Pass]:
    network, layers = engine.network, range(engine.network.n_layers)
    edit_rows = engine.editor(prompts[0], [edits])
    note = prompts[0].through_note
    # A long note goes first by itself, where attention needs no mask.
    stem = note if len(note) > engine.batch_tokens // 2 and all(p.through_note == note for p in prompts) else ()
    tree = Tree([prompt.ids[len(stem) :] for prompt in prompts])
    ends = torch.tensor([[path[-1], *tree.copies(path[-1], len(nudges))] for path in tree.paths])
    past, lasts = Past(keep=bool(stem)), []
    seen: dict[int, list[Residuals]] = {layer: [] for layer in watch}

    def edited(layer: int, hidden: Hidden) -> Hidden:
        hidden = edit_rows(layer, hidden, past.length)
        if layer in seen:
            seen[layer].append(hidden[0])
        return hidden

    def read(layer: int, hidden: Hidden) -> Hidden:
        hidden = edited(layer, hidden)
        for number, nudge in enumerate(nudges, 1):
            if nudge.layer == layer:
                hidden[0, ends[:, number]] += nudge.vector.to(hidden)
        lasts.append(hidden[0, ends])
        return hidden

    if stem:
        network.run_in_pieces(stem, layers, past, edited)
    network.run(network.embed([tree.ids]), layers, past, read, tree.sees)
    residuals = {layer: torch.cat(pieces) for layer, pieces in seen.items()}
    passes = []
    for prompt, path, last in zip(prompts, tree.paths, torch.stack(lasts, dim=2), strict=True):
        places = [*range(len(stem)), *(len(stem) + node for node in path)]
        outcome, *nudged = engine.read(prompt, last)
        passes.append(Pass(outcome, nudged, {layer: each[places] for layer, each in residuals.items()}))
    return passes
