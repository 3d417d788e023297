"""Replies to any number of prompts at once, each under its own edits, greedy or sampled.

All streams are one packed sequence in which a token sees only its own prompt and reply. Streams with the same
prompt and edits share that prompt's keys and values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.errors import AuditError
from clinaudit.model.answers import Ids
from clinaudit.model.edits import Edits, canonical
from clinaudit.model.engine.apply_edits import REPLY
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.kv_cache import GrowingKVCache
from clinaudit.model.engine.network import Editors, Hidden
from clinaudit.model.prompts import Prompt
from clinaudit.scheduler import Steps

_MOST_CACHE_BYTES = 1536 * 2**20
# So that a batch of replies shrinks too, when memory has run out.
_KEYS_PER_BATCH_TOKEN = 16


@dataclass(frozen=True)
class Stream:
    """One reply to write."""

    prompt: Prompt
    edits: Edits = ()
    # Added to the whole answers' logits as the reply begins: this is how a routing decision reaches the text.
    answer_bias: tuple[float, ...] = ()
    temperature: float = 0.0
    seed: tuple[int, ...] = (0,)  # each stream draws its own numbers, so its text does not depend on the others

    @property
    def opening(self) -> tuple[Prompt, Edits]:
        return self.prompt, canonical(self.edits)


@dataclass(frozen=True)
class Reply:
    """The tokens so far, without the stop token, and whether the model has stopped."""

    ids: tuple[int, ...] = ()
    finished: bool = False


def write(engine: Engine, streams: Sequence[Stream], most_tokens: int) -> Iterator[list[Reply]]:
    """Yield the replies so far after each pass. The device is free between yields."""
    network = engine.network
    rooms = [min(most_tokens, network.context - len(stream.prompt.ids)) for stream in streams]
    if min(rooms) < 1:
        raise AuditError("The note fills the model's context, which leaves no room for a reply. Shorten it.")
    openings = list(dict.fromkeys(stream.opening for stream in streams))
    opening_of = [openings.index(stream.opening) for stream in streams]
    kv_cache = GrowingKVCache(_keys_needed(streams, most_tokens))
    sees = torch.zeros(len(streams), kv_cache.capacity, dtype=torch.bool)
    replies = [Reply()] * len(streams)
    lasts, editors = [], {}
    for number, (prompt, edits) in enumerate(openings):
        with engine.owning():
            last, keys_values = engine.prefill(prompt, edits)
            lasts.append(network.logits(last[None], prompt.answer_ids)[0])
            for layer, pair in keys_values.items():
                kv_cache.extend(layer, kv_cache.length, pair)
            if lasting := tuple(edit for edit in edits if edit.scope != "prompt"):
                editors[number] = engine.editors(prompt, [lasting], [REPLY])
        sees[torch.tensor(opening_of) == number, kv_cache.length : kv_cache.length + len(prompt.ids)] = True
        kv_cache.advance(torch.arange(len(prompt.ids)))
        yield replies

    logits = torch.stack([lasts[number] for number in opening_of])
    generators = [np.random.default_rng(stream.seed) for stream in streams]
    chosen: dict[int, _ChosenAnswer] = {}
    for row, stream in enumerate(streams):
        if any(stream.answer_bias) and stream.prompt.answers.stems:
            chosen[row] = _choose_answer(engine, stream, logits[row], generators[row].random())
        elif any(stream.answer_bias):
            logits[row, list(stream.prompt.answer_ids)] += logits.new_tensor(stream.answer_bias)
    active = list(range(len(streams)))
    while True:
        replies = list(replies)
        if chosen:
            logits = logits.clone()
            for row, next_logits in zip(active, logits, strict=True):
                if row in chosen:
                    chosen[row].constrain(next_logits, len(replies[row].ids))
        temperatures, draws = [streams[row].temperature for row in active], [generators[row].random() for row in active]
        for row, token in zip(active, _next_tokens(logits, temperatures, draws), strict=True):
            ids = replies[row].ids
            replies[row] = Reply(ids, True) if token in network.stop_ids else Reply((*ids, token))
        yield replies
        if not (active := [row for row in active if not replies[row].finished and len(replies[row].ids) < rooms[row]]):
            return
        end = kv_cache.length + len(active)
        sees[active, range(kv_cache.length, end)] = True
        with engine.owning():
            hidden = network.embed([[replies[row].ids[-1] for row in active]])
            step_editors = _editors_by_stream(editors, [opening_of[row] for row in active])
            hidden = network.run(hidden, range(network.n_layers), kv_cache, step_editors, sees=sees[active, :end])
            logits = network.logits(hidden[0])
        kv_cache.advance(sees[active].sum(dim=1) - 1)


def written(engine: Engine, streams: Sequence[Stream], most_tokens: int) -> Steps[list[Reply]]:
    """Whole replies, in batches whose keys and values fit in memory."""
    network = engine.network
    most_keys = min(_MOST_CACHE_BYTES // network.cache_bytes_per_token, _KEYS_PER_BATCH_TOKEN * network.batch_tokens)
    replies: list[Reply] = []
    while left := streams[len(replies) :]:
        fitting = (size for size in range(len(left), 1, -1) if _keys_needed(left[:size], most_tokens) <= most_keys)
        for latest in write(engine, left[: next(fitting, 1)], most_tokens):  # noqa: B007
            yield
        replies += latest
    return replies


@dataclass(frozen=True)
class _ChosenAnswer:
    """The tokens that a reply must begin with, and those that would then turn it into another answer."""

    ids: Ids
    barred: list[int]

    def constrain(self, logits: Float[Tensor, " vocab"], written: int) -> None:
        if written < len(self.ids):
            logits.fill_(-torch.inf)[self.ids[written]] = 0
        elif written == len(self.ids):
            logits[self.barred] = -torch.inf


def _choose_answer(engine: Engine, stream: Stream, logits: Float[Tensor, " vocab"], draw: float) -> _ChosenAnswer:
    """A bias on answers of several tokens. Whole answers take their first tokens' place in the first choice.

    A bias on the first tokens could not part answers that begin alike. A token that begins no answer can still win.
    """
    answers = stream.prompt.answers
    whole = engine.readout(stream.prompt, stream.edits).logits[-1] + stream.answer_bias
    choices = torch.cat([logits.new_tensor(whole), logits])
    choices[[len(whole) + token for token in answers.following(())]] = -torch.inf
    (choice,) = _next_tokens(choices[None], [stream.temperature], [draw])
    ids = answers.whole[choice] if choice < len(whole) else ()
    return _ChosenAnswer(ids=ids, barred=answers.following(ids))


def _keys_needed(streams: Sequence[Stream], most_tokens: int) -> int:
    return sum(len(prompt.ids) for prompt, _ in {stream.opening for stream in streams}) + len(streams) * most_tokens


def _next_tokens(logits: Float[Tensor, "stream vocab"], temperatures: list[float], draws: list[float]) -> list[int]:
    """Each stream's draw, from 0 to 1, picks from its cumulative distribution, on the device."""
    likeliest = logits.argmax(-1)
    if not any(temperatures):
        return likeliest.tolist()
    temperature, drawn = logits.new_tensor([temperatures, draws])[:, :, None]
    cumulative = (logits / temperature.where(temperature > 0, 1)).softmax(-1).cumsum(-1)
    sampled = torch.searchsorted(cumulative, drawn * cumulative[:, -1:])
    return sampled.where(temperature > 0, likeliest[:, None]).flatten().tolist()


def _editors_by_stream(editors: dict[int, Editors], openings: list[int]) -> Editors:
    """For one step of writing, in which token i belongs to a stream whose edits are `editors[openings[i]]`."""
    places = {
        number: [place for place, opening in enumerate(openings) if opening == number]
        for number in editors.keys() & openings
    }

    def edit(layer: int, hidden: Hidden) -> Hidden:
        for number, tokens in places.items():
            if layer in editors[number]:
                hidden[:, tokens] = editors[number][layer](hidden[:, tokens])
        return hidden

    return {layer: partial(edit, layer) for number in places for layer in editors[number]}
