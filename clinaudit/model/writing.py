"""Greedy replies to one prompt, several at once, each under its own edits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch

from clinaudit.errors import AuditError
from clinaudit.model.edits import Edits, canonical
from clinaudit.model.engine import Engine
from clinaudit.model.network import Past
from clinaudit.model.prompts import Prompt


@dataclass(frozen=True)
class Stream:
    edits: Edits = ()
    # Added to the answers' logits for the first token: this is how a routing decision reaches the text.
    answer_bias: tuple[float, ...] = ()


@dataclass(frozen=True)
class Reply:
    ids: tuple[int, ...] = ()
    finished: bool = False


def write(engine: Engine, prompt: Prompt, streams: Sequence[Stream], most_tokens: int) -> Iterator[list[Reply]]:
    """Yield the replies so far after each token. The device is free between yields."""
    network = engine.network
    room = min(most_tokens, network.context - len(prompt.ids))
    if room < 1:
        raise AuditError("The note fills the model's context, which leaves no room for a reply. Shorten it.")
    edit_sets = [canonical(stream.edits) for stream in streams]
    with engine.owning():
        last, past = _prefill(engine, prompt, edit_sets)
        lasting = [tuple(edit for edit in edits if edit.scope != "prompt") for edits in edit_sets]
        edit_rows = engine.editor(prompt, lasting)
        logits = network.logits(last, prompt.answer_ids)
        for row, stream in enumerate(streams):
            if stream.answer_bias:
                logits[row, list(prompt.answer_ids)] += logits.new_tensor(stream.answer_bias)

    replies = [Reply()] * len(streams)
    for written in range(1, room + 1):
        tokens = logits.argmax(-1).tolist()
        replies = [
            Reply(reply.ids, True) if reply.finished or token in network.stop_ids else Reply((*reply.ids, token))
            for reply, token in zip(replies, tokens, strict=True)
        ]
        yield replies
        if written == room or all(reply.finished for reply in replies):
            return
        with engine.owning():
            hidden = network.embed([[token] for token in tokens])
            hidden = network.run(hidden, range(network.n_layers), past, partial(edit_rows, position=past.length))
            past.length += 1
            logits = network.logits(hidden[:, -1])


def _prefill(engine: Engine, prompt: Prompt, edit_sets: Sequence[Edits]) -> tuple[torch.Tensor, Past]:
    lasts, caches = zip(*(engine.prefill(prompt, edits) for edits in edit_sets), strict=True)
    layers = {}
    for layer in range(engine.network.n_layers):
        keys, values = zip(*(cache.pop(layer) for cache in caches), strict=True)
        layers[layer] = (torch.cat(keys), torch.cat(values))
    return torch.stack(lasts), Past(len(prompt.ids), layers, keep=True)
