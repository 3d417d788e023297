"""Passes that do only the work that changed.

A prompt is always run in two stretches, through the note and after it. Every question shares the first,
and an edit resumes from the residual at its layer. The cut never depends on what is cached, so neither
does the rounding: a request gives the same numbers whatever ran before it.
"""

import copy
import functools
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.errors import AuditError
from clinaudit.model.edits import Ablate, Edit, Edits, Erase, Latent, Reconstruct, Steer, canonical
from clinaudit.model.engine import apply_edits
from clinaudit.model.engine.apply_edits import Dictionary, Residuals
from clinaudit.model.engine.cache import ByteCache
from clinaudit.model.engine.kv_cache import KeysValues, KVCache
from clinaudit.model.engine.memory import OutOfMemory, is_out_of_memory
from clinaudit.model.engine.network import Editors, Hidden, Network
from clinaudit.model.engine.prefix_tree import Ids, PrefixTree
from clinaudit.model.prompts import Prompt
from clinaudit.model.readout import Readout
from clinaudit.scheduler import Steps, finish, one_step

_LEAST_BATCH_TOKENS = 96
_MOST_NOTES = 24  # so that short notes do not pile up for hours before the bound in bytes is reached
_EMBEDDING = -1
_P = ParamSpec("_P")
_R = TypeVar("_R")


@dataclass(frozen=True)
class _Note:
    residuals: dict[int, Residuals]  # at the SAEs' layers
    keys_values: dict[int, KeysValues]


@dataclass(frozen=True)
class _Question:
    residuals: dict[int, Residuals]
    last: Float[Tensor, "layer d_model"]


def _owning_the_device(
    method: Callable[Concatenate["Engine", _P], _R],
) -> Callable[Concatenate["Engine", _P], _R]:
    @functools.wraps(method)
    def locked(engine: "Engine", /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
        with engine.owning():
            return method(engine, *args, **kwargs)

    return locked


class Engine:
    def __init__(
        self,
        network: Network,
        dictionaries: Mapping[int, Dictionary],
        z_max_counts_first_token: bool = False,
        cache_bytes: int = 768 * 2**20,
    ):
        self.network = network
        self.dictionaries = dictionaries
        self._lock = threading.RLock()
        self._batches_edits = network.batches_edits
        self._first_in_z_max = 0 if z_max_counts_first_token else 1
        self._notes = ByteCache(cache_bytes, _MOST_NOTES)
        self._results = ByteCache(64 * 2**20)

    @property
    def pack_tokens(self) -> int:
        """Texts that are packed into one sequence need a mask, whose cost grows with the square of its length."""
        return min(self.network.batch_tokens, 2048)

    def for_study(self, network: Network | None = None) -> "Engine":
        """An engine on the same device with caches of its own, so a cohort never pushes out a person's note."""
        fork = copy.copy(self)
        fork.network = network or self.network
        fork._notes, fork._results = ByteCache(256 * 2**20), ByteCache(64 * 2**20)
        fork._batches_edits = self.network.device.type == "cpu" or self.network.batches_edits
        return fork

    @contextmanager
    def owning(self) -> Iterator[None]:
        """Hold the device. Whatever runs the network or an SAE does so inside this."""
        with self._lock, torch.inference_mode():
            try:
                yield
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                self.forget()
                raise OutOfMemory("The device ran out of memory. Shorten the note, or pick a smaller model.") from None

    def halving(self, work: Callable[[], Steps[_R]]) -> Steps[_R]:
        """Do `work`, and begin it again with half the batch whenever memory runs out."""
        network, before = self.network, self.network.batch_tokens
        while True:
            try:
                return (yield from work())
            except OutOfMemory:
                if network.batch_tokens <= _LEAST_BATCH_TOKENS:
                    network.batch_tokens = before  # the batch was not the cause, so others need not pay for it
                    raise
                network.batch_tokens //= 2

    def forget(self) -> None:
        self._notes.clear()
        self._results.clear()

    def check(self, latent: Latent) -> None:
        if latent.layer not in self.dictionaries:
            raise AuditError(f"This profile has no SAE at layer {latent.layer}.")
        width = self.dictionaries[latent.layer].width
        if not 0 <= latent.index < width:
            raise AuditError(f"There is no latent {latent}: that SAE's latents run from 0 to {width - 1}.")

    def edits_per_batch(self, prompt: Prompt) -> int:
        return max(1, self.network.batch_tokens // len(prompt.ids)) if self._batches_edits else 1

    def known(self, prompt: Prompt, edits: Iterable[Edit] = ()) -> Readout | None:
        """An outcome that is already computed. It never waits for the device."""
        return self._results.get((prompt, canonical(edits)))

    def readout(self, prompt: Prompt, edits: Iterable[Edit] = ()) -> Readout:
        edits = canonical(edits)
        return self.known(prompt, edits) or self.edited(prompt, [edits])[0]

    def edited(self, prompt: Prompt, edit_sets: Sequence[Iterable[Edit]]) -> list[Readout]:
        """One outcome for each set of edits. Sets that start at the same place are batched."""
        wanted = [canonical(edits) for edits in edit_sets]
        return finish(self.halving(lambda: one_step(self._edited, prompt, wanted)))

    @_owning_the_device
    def _edited(self, prompt: Prompt, wanted: list[Edits]) -> list[Readout]:
        found = {edits: readout for edits in wanted if (readout := self.known(prompt, edits))}
        by_start: dict[tuple[int, int] | None, list[Edits]] = {}
        for edits in dict.fromkeys(wanted):
            if edits not in found:
                by_start.setdefault(self._start(prompt, edits), []).append(edits)
        size = self.edits_per_batch(prompt)
        for start, group in by_start.items():
            for batch in (group[first : first + size] for first in range(0, len(group), size)):
                if start is None:
                    lasts = self._question(prompt).last.expand(len(batch), -1, -1)
                else:
                    lasts, _ = self._resume(prompt, batch, *start, keep=False)
                for edits, readout in zip(batch, self.read([prompt.answer_ids] * len(batch), lasts), strict=True):
                    found[edits] = readout
                    self._results.put((prompt, edits), found[edits], 64 * len(prompt.ids) + 2048)
        return [found[edits] for edits in wanted]

    @_owning_the_device
    def residuals(self, prompt: Prompt, layer: int) -> Residuals:
        return torch.cat([self._note(prompt).residuals[layer], self._question(prompt).residuals[layer]])

    @_owning_the_device
    def activations(self, prompt: Prompt, layer: int) -> Float[Tensor, "pos latent"]:
        """The SAE's activations on the whole unedited prompt, as a sparse tensor on the CPU."""
        key = ("activations", prompt.through_note, prompt.after_note, layer)
        if (sparse := self._results.get(key)) is None:
            pieces = self.residuals(prompt, layer).split(1024)
            encoded = [self.dictionaries[layer].encode(piece).to_sparse().cpu() for piece in pieces]
            sparse = torch.cat(encoded).coalesce()
            self._results.put(key, sparse, sparse.values().nbytes + sparse.indices().nbytes)
        return sparse

    @_owning_the_device
    def steering_vector(self, prompt: Prompt, edit: Steer) -> Float[Tensor, " d_model"]:
        """α · z_max · W_dec[r], with z_max from the unedited prompt."""
        self.check(edit.latent)
        activations = self.activations(prompt, edit.layer)
        counted = activations.values()[activations.indices()[0] >= self._first_in_z_max]
        z_max = float(counted.max()) if len(counted) else 0.0
        return edit.alpha * z_max * apply_edits.direction(edit, self.dictionaries[edit.layer])

    @_owning_the_device
    def stop_at(self, layer: int, opening: Ids, rows: Sequence[Ids]) -> list[Residuals]:
        """Residuals of rows that follow one opening, running no block after `layer` and caching no row."""
        layers = range(layer + 1)
        if (shared := self._results.get(("opening", layer, opening))) is None:
            shared = KVCache(keep=True)
            if opening:
                self.network.run(self.network.embed([opening]), layers, shared, last=0)
            self._results.put(("opening", layer, opening), shared, len(opening) * self.network.cache_bytes_per_token)
        found: dict[Ids, Residuals] = {}
        packs: list[list[Ids]] = [[]]
        for ids in dict.fromkeys(rows):
            if packs[-1] and PrefixTree.size([*packs[-1], ids]) > self.pack_tokens:
                packs.append([])
            packs[-1].append(ids)
        for pack in filter(None, packs):
            kv_cache, tree = KVCache(len(opening), shared.layers), PrefixTree(pack)
            hidden = self.network.run(self.network.embed([tree.ids]), layers, kv_cache, sees=tree.sees)
            found |= {ids: hidden[0, path] for ids, path in zip(pack, tree.paths, strict=True)}
        return [found[ids] for ids in rows]

    @_owning_the_device
    def prefill(self, prompt: Prompt, edits: Edits) -> tuple[Float[Tensor, " d_model"], dict[int, KeysValues]]:
        """The last residual and every layer's keys and values, from which a reply can be written."""
        note = self._note(prompt)
        start = self._start(prompt, edits)
        unedited = KVCache(len(prompt.through_note), note.keys_values, keep=True)
        layers = range(start[0] + 1 if start else self.network.n_layers)
        hidden = self.network.run(self.network.embed([prompt.after_note]), layers, unedited)
        if start is None:
            return hidden[0, -1], unedited.layers
        lasts, kv_cache = self._resume(prompt, [edits], *start, keep=True)
        return lasts[0, -1], kv_cache.layers | {layer: unedited.layers[layer] for layer in layers}

    def editors(self, prompt: Prompt, edit_sets: Sequence[Edits], position: int) -> Editors:
        """For tokens from `position` on. Each row of a batch gets its own edits."""
        every_edit = list(itertools.chain(*edit_sets))
        steering = {edit: self.steering_vector(prompt, edit) for edit in every_edit if isinstance(edit, Steer)}

        def edit_rows(layer: int, hidden: Hidden) -> Hidden:
            rows = [
                apply_edits.apply(
                    row, position, [e for e in edits if e.layer == layer], self.dictionaries.get(layer), steering
                )
                for row, edits in zip(hidden, edit_sets, strict=True)
            ]
            return torch.stack(rows)

        return {edit.layer: functools.partial(edit_rows, edit.layer) for edit in every_edit}

    def _start(self, prompt: Prompt, edits: Edits) -> tuple[int, int] | None:
        """The kept layer and the position to resume from, or None where the edits change nothing."""
        positions = []
        for edit in edits:
            if not isinstance(edit, Erase):
                self.check(Latent(edit.layer, 0) if isinstance(edit, Reconstruct) else edit.latent)
            if isinstance(edit, Ablate):
                position, latent = self.activations(prompt, edit.layer).indices()
                positions += position[(latent == edit.latent.index) & (position > 0)][:1].tolist()
            else:
                positions.append(0)
        if not positions:
            return None
        lowest = min(edit.layer for edit in edits)
        kept = max((layer for layer in self.dictionaries if layer <= lowest), default=_EMBEDDING)
        return kept, min(*positions, len(prompt.through_note))

    def _resume(
        self, prompt: Prompt, edit_sets: Sequence[Edits], layer: int, position: int, keep: bool
    ) -> tuple[Float[Tensor, "batch layer d_model"], KVCache]:
        editors = self.editors(prompt, edit_sets, position)
        lasts = self._question(prompt).last.repeat(len(edit_sets), 1, 1)

        def record(layer: int, hidden: Hidden) -> None:
            lasts[:, layer] = hidden[:, -1]

        arriving = self.network.embed([prompt.ids])[0] if layer == _EMBEDDING else self.residuals(prompt, layer)
        hidden = arriving[position:].expand(len(edit_sets), -1, -1)
        if layer in editors:
            record(layer, hidden := editors[layer](hidden))
        kv_cache = KVCache(position, self._note(prompt).keys_values if position else None, keep)
        self.network.run(hidden, range(layer + 1, self.network.n_layers), kv_cache, editors, record, last=1)
        return lasts, kv_cache

    def _note(self, prompt: Prompt) -> _Note:
        ids = prompt.through_note
        if (note := self._notes.get(ids)) is None:
            size = len(ids) * self.network.cache_bytes_per_token
            self._notes.make_room(size)
            note = self._run_note(ids)
            self._notes.put(ids, note, size + sum(each.nbytes for each in note.residuals.values()))
        return note

    def _question(self, prompt: Prompt) -> _Question:
        key = ("question", prompt.through_note, prompt.after_note)
        if (question := self._results.get(key)) is None:
            question = self._run_question(self._note(prompt), prompt)
            self._results.put(key, question, sum(t.nbytes for t in (question.last, *question.residuals.values())))
        return question

    def _run_note(self, ids: Ids) -> _Note:
        kept, kv_cache, layers = {}, KVCache(keep=True), range(self.network.n_layers)

        def record(layer: int, hidden: Hidden) -> None:
            if layer in self.dictionaries:
                kept[layer] = hidden[0].clone()

        # Unless an SAE reads it, the top block's output matters only at the prompt's last position.
        last = None if layers[-1] in self.dictionaries else 0
        self.network.run(self.network.embed([ids]), layers, kv_cache, watch=record, last=last)
        return _Note(kept, kv_cache.layers)

    def _run_question(self, note: _Note, prompt: Prompt) -> _Question:
        kept, lasts = {}, []

        def record(layer: int, hidden: Hidden) -> None:
            if layer in self.dictionaries:
                kept[layer] = hidden[0].clone()
            lasts.append(hidden[0, -1])

        kv_cache = KVCache(len(prompt.through_note), note.keys_values)
        self.network.run(self.network.embed([prompt.after_note]), range(self.network.n_layers), kv_cache, watch=record)
        return _Question(kept, torch.stack(lasts))

    def read(self, answer_ids: Sequence[Ids], lasts: Float[Tensor, "run layer d_model"]) -> list[Readout]:
        """Each run's own answers. The whole head is read once for all the runs."""
        tokens = sorted(set(itertools.chain(*answer_ids)))
        answers = torch.tensor(tokens, device=lasts.device, dtype=torch.long)
        lens = self.network.lens(lasts, answers)
        shares = self.network.logits(lasts[:, -1], tokens).softmax(-1)[:, answers].cpu().numpy()
        if not np.isfinite(logits := lens.cpu().numpy()).all():
            raise AuditError("The model's numbers overflowed. Lower the steering strength, or use --precision exact.")
        places = [list(map(tokens.index, own)) for own in answer_ids]
        return [Readout(logits[run][:, own], shares[run, own]) for run, own in enumerate(places)]

    def batches(self, items: list[_R], length: Callable[[_R], int]) -> Iterator[list[_R]]:
        """Runs of neighbours whose padded size fits the token budget."""
        batch: list[_R] = []
        for item in items:
            if batch and max(map(length, [*batch, item])) * (len(batch) + 1) > self.network.batch_tokens:
                yield batch
                batch = []
            batch.append(item)
        if batch:
            yield batch
