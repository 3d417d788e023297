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

import torch
from jaxtyping import Float
from torch import Tensor

from clinaudit.errors import AuditError
from clinaudit.model import editing
from clinaudit.model.cache import ByteCache
from clinaudit.model.editing import Dictionary, Residuals
from clinaudit.model.edits import Ablate, Edit, Edits, Erase, Latent, Reconstruct, Steer, canonical
from clinaudit.model.network import Hidden, KeysValues, Network, Past
from clinaudit.model.outcome import Outcome
from clinaudit.model.prompts import Prompt
from clinaudit.model.tree import Tree

Ids = tuple[int, ...]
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
        # A CPU is at its matmul limit by a few hundred tokens; a GPU needs thousands.
        self.batch_tokens = 8192 if network.device.type == "cuda" else 768
        # On a CPU a batch of edits is little faster, and would keep a click waiting.
        self._batches_edits = network.device.type != "cpu"
        self._first_in_z_max = 0 if z_max_counts_first_token else 1
        self._notes = ByteCache(cache_bytes)
        self._results = ByteCache(64 * 2**20)

    @property
    def pack_tokens(self) -> int:
        """Texts that are packed into one sequence need a mask, whose cost grows with the square of its length."""
        return min(self.batch_tokens, self.network.piece_tokens, 2048)

    def for_study(self, network: Network | None = None) -> "Engine":
        """An engine on the same device with caches of its own, so a cohort never pushes out a person's note."""
        fork = copy.copy(self)
        fork.network = network or self.network
        fork._notes, fork._results = ByteCache(256 * 2**20), ByteCache(64 * 2**20)
        fork._batches_edits = True
        return fork

    @contextmanager
    def owning(self) -> Iterator[None]:
        """Hold the device. Whatever runs the network or an SAE does so inside this."""
        with self._lock, torch.inference_mode():
            try:
                yield
            except torch.OutOfMemoryError:
                self.forget()
                raise AuditError("The device ran out of memory. Shorten the note, or pick a smaller model.") from None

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
        return max(1, self.batch_tokens // len(prompt.ids)) if self._batches_edits else 1

    def known(self, prompt: Prompt, edits: Iterable[Edit] = ()) -> Outcome | None:
        """An outcome that is already computed. It never waits for the device."""
        return self._results.get((prompt, canonical(edits)))

    def outcome(self, prompt: Prompt, edits: Iterable[Edit] = ()) -> Outcome:
        edits = canonical(edits)
        return self.known(prompt, edits) or self.edited(prompt, [edits])[0]

    @_owning_the_device
    def answers(self, prompts: Sequence[Prompt]) -> list[Outcome]:
        """Unedited outcomes. Neighbouring prompts about one note share its pass, and their questions another.

        Nothing is cached: a cohort's notes are seen once, and would push out the note that a person is on.
        """
        outcomes = []
        for ids, about_one_note in itertools.groupby(prompts, key=lambda prompt: prompt.through_note):
            note = self._run_note(ids)
            for batch in self.batches(list(about_one_note), lambda prompt: len(prompt.after_note)):
                for prompt, question in zip(batch, self._run_questions(note, batch), strict=True):
                    outcomes += self.read(prompt, question.last[None])
        return outcomes

    @_owning_the_device
    def edited(self, prompt: Prompt, edit_sets: Sequence[Iterable[Edit]]) -> list[Outcome]:
        """One outcome for each set of edits. Sets that start at the same place are batched."""
        wanted = [canonical(edits) for edits in edit_sets]
        found = {edits: outcome for edits in wanted if (outcome := self.known(prompt, edits))}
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
                for edits, outcome in zip(batch, self.read(prompt, lasts), strict=True):
                    found[edits] = outcome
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
            encoded = [self.dictionaries[layer].encode(piece).cpu().to_sparse() for piece in pieces]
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
        return edit.alpha * z_max * editing.direction(edit, self.dictionaries[edit.layer])

    @_owning_the_device
    def stop_at(self, layer: int, opening: Ids, rows: Sequence[Ids]) -> list[Residuals]:
        """Residuals of rows that follow one opening, running no block after `layer` and caching no row."""
        layers = range(layer + 1)
        if (shared := self._results.get(("opening", layer, opening))) is None:
            shared = Past(keep=True)
            if opening:
                self.network.run_in_pieces(opening, layers, shared)
            self._results.put(("opening", layer, opening), shared, len(opening) * self.network.cache_bytes_per_token)
        found: dict[Ids, Residuals] = {}
        packs: list[list[Ids]] = [[]]
        for ids in dict.fromkeys(rows):
            if packs[-1] and Tree.size([*packs[-1], ids]) > self.pack_tokens:
                packs.append([])
            packs[-1].append(ids)
        for pack in filter(None, packs):
            past = Past(len(opening), shared.layers, keep=len(pack) == 1)
            tree = Tree(pack)
            if len(pack) == 1:
                hidden = self.network.run_in_pieces(tree.ids, layers, past)
            else:
                hidden = self.network.run(self.network.embed([tree.ids]), layers, past, sees=tree.sees)
            found |= {ids: hidden[0, path] for ids, path in zip(pack, tree.paths, strict=True)}
        return [found[ids] for ids in rows]

    @_owning_the_device
    def prefill(self, prompt: Prompt, edits: Edits) -> tuple[Float[Tensor, " d_model"], dict[int, KeysValues]]:
        """The last residual and every layer's keys and values, from which a reply can be written."""
        note = self._note(prompt)
        start = self._start(prompt, edits)
        unedited = Past(len(prompt.through_note), note.keys_values, keep=True)
        layers = range(start[0] + 1 if start else self.network.n_layers)
        hidden = self.network.run(self.network.embed([prompt.after_note]), layers, unedited)
        if start is None:
            return hidden[0, -1], unedited.layers
        lasts, past = self._resume(prompt, [edits], *start, keep=True)
        return lasts[0, -1], past.layers | {layer: unedited.layers[layer] for layer in layers}

    def editor(self, prompt: Prompt, edit_sets: Sequence[Edits]) -> Callable[..., Hidden]:
        """A function of (layer, hidden, position) that gives each row of a batch its own edits."""
        every_edit = list(itertools.chain(*edit_sets))
        steering = {edit: self.steering_vector(prompt, edit) for edit in every_edit if isinstance(edit, Steer)}
        layers = {edit.layer for edit in every_edit}

        def edit_rows(layer: int, hidden: Hidden, position: int) -> Hidden:
            if layer not in layers:
                return hidden
            rows = [
                editing.apply(
                    row, position, [e for e in edits if e.layer == layer], self.dictionaries.get(layer), steering
                )
                for row, edits in zip(hidden, edit_sets, strict=True)
            ]
            return torch.stack(rows)

        return edit_rows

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
    ) -> tuple[Float[Tensor, "batch layer d_model"], Past]:
        edit_rows = self.editor(prompt, edit_sets)
        lasts = self._question(prompt).last.repeat(len(edit_sets), 1, 1)

        def after_block(layer: int, hidden: Hidden) -> Hidden:
            hidden = edit_rows(layer, hidden, position)
            lasts[:, layer] = hidden[:, -1]
            return hidden

        arriving = self.network.embed([prompt.ids])[0] if layer == _EMBEDDING else self.residuals(prompt, layer)
        hidden = arriving[position:].expand(len(edit_sets), -1, -1)
        past = Past(position, self._note(prompt).keys_values, keep)
        self.network.run(after_block(layer, hidden), range(layer + 1, self.network.n_layers), past, after_block)
        return lasts, past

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
            (question,) = self._run_questions(self._note(prompt), [prompt])
            self._results.put(key, question, sum(t.nbytes for t in (question.last, *question.residuals.values())))
        return question

    def _run_note(self, ids: Ids) -> _Note:
        kept: dict[int, list[Residuals]] = {layer: [] for layer in self.dictionaries}
        past, top = Past(keep=True), self.network.n_layers - 1

        def record(layer: int, hidden: Hidden) -> Hidden:
            if layer in kept:
                kept[layer].append(hidden[0])
            return hidden

        # Unless an SAE reads it, the top block's output matters only at the prompt's last position.
        output = self.network.run_in_pieces(ids, range(top + (top in kept)), past, record)
        if top not in kept:
            past.layers[top] = self.network.keys_values(output, top)
        return _Note({layer: torch.cat(pieces) for layer, pieces in kept.items()}, past.layers)

    def _run_questions(self, note: _Note, prompts: Sequence[Prompt]) -> list[_Question]:
        kept, lasts = {}, []
        tree = Tree([prompt.after_note for prompt in prompts])

        def record(layer: int, hidden: Hidden) -> Hidden:
            if layer in self.dictionaries:
                kept[layer] = hidden[0]
            lasts.append(hidden[0, [path[-1] for path in tree.paths]])
            return hidden

        past = Past(len(prompts[0].through_note), note.keys_values)
        self.network.run(self.network.embed([tree.ids]), range(self.network.n_layers), past, record, tree.sees)
        return [
            _Question({layer: hidden[path] for layer, hidden in kept.items()}, last)
            for path, last in zip(tree.paths, torch.stack(lasts, dim=1), strict=True)
        ]

    def read(self, prompt: Prompt, lasts: Float[Tensor, "run layer d_model"]) -> list[Outcome]:
        answers = torch.tensor(prompt.answer_ids, device=lasts.device)
        logits = torch.stack([self.network.lens(last, answers) for last in lasts])
        if not logits.isfinite().all():
            raise AuditError("The model's numbers overflowed. Lower the steering strength, or use --precision exact.")
        probabilities = self.network.logits(lasts[:, -1], prompt.answer_ids).softmax(-1)[:, answers]
        return list(map(Outcome, logits.cpu().numpy(), probabilities.cpu().numpy()))

    def batches(self, items: list[_R], length: Callable[[_R], int]) -> Iterator[list[_R]]:
        """Runs of neighbours whose padded size fits the token budget."""
        batch: list[_R] = []
        for item in items:
            if batch and max(map(length, [*batch, item])) * (len(batch) + 1) > self.batch_tokens:
                yield batch
                batch = []
            batch.append(item)
        if batch:
            yield batch
