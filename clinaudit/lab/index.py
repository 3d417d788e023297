"""A finished index, read as a stream so that its size never matters to memory.

Its rows hold numbers alone. Text comes from the cohort again, unless the user has saved it with the index.
"""

import itertools
import json
import shutil
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from jaxtyping import Float, Int

from clinaudit.errors import AuditError
from clinaudit.lab.columns import RARE, Column, read_column
from clinaudit.lab.plan import Entry, IndexPlan
from clinaudit.latents.excerpts import Excerpt, excerpt
from clinaudit.latents.firings import FIRING
from clinaudit.latents.probe import Pooled
from clinaudit.notes.cohorts import Note, Notes
from clinaudit.runs.result import Counts, Saved
from clinaudit.runs.sampling import CohortHash
from clinaudit.runs.store import MANIFEST, Store

TOP_EXAMPLES = 20

_TEXTS = "texts"
_TEXTS_AT_ONCE = 256


@dataclass(frozen=True)
class LatentSummary:
    """Each latent's statistics and top examples. Texts are numbered in the index's order, and -1 is none."""

    density: Float[np.ndarray, " latent"]  # the share of tokens on which it fires
    on_race: Float[np.ndarray, " latent"]  # the share of its summed maxima that lie on a mention of race
    fired: Int[np.ndarray, " latent"]  # texts
    top_texts: Int[np.ndarray, "latent example"]
    top_peaks: Int[np.ndarray, "latent example"]


class Index(Saved[IndexPlan, Counts]):
    plan_type, result_type = IndexPlan, Counts

    def __init__(self, store: Store, cohort: Notes | None = None):
        super().__init__(store)
        if not store.finished:
            raise AuditError(f"The index in {store.folder} is not finished. Run it again to resume.")
        self.layer, self.width, self._cohort = self.details["layer"], self.details["width"], cohort

    def summarise(self) -> Counts:
        return self.counts

    @cached_property
    def texts(self) -> pd.DataFrame:
        """The row, version, length and patient of each text, by its number."""
        texts = self.store.rows(["row", "version", "tokens"])
        return texts.assign(patient=texts.row.map(self.notes.patient))

    @cached_property
    def labels(self) -> pd.DataFrame:
        """The cohort's columns for each text, by its number."""
        fields = (entry.fields for _, entry in self.entries())
        return pd.concat(map(pd.DataFrame, _chunks(fields, 10_000)), ignore_index=True).fillna("")

    def column(self, name: str) -> Column:
        return read_column(self.labels, name, self.plan)

    @cached_property
    def grouping_columns(self) -> list[str]:
        """The columns whose values patients share, which leaves out identifiers and free text."""
        return [name for name in self.labels if self.column(name).has_groups(self.texts.patient)]

    def entries(self, wanted: Collection[int] | None = None) -> Iterator[tuple[int, Entry]]:
        """Texts by their numbers, in order."""
        numbers = self.texts if wanted is None else self.texts.loc[sorted(wanted)]
        number_of = dict(zip(zip(numbers.row, numbers.version, strict=True), numbers.index, strict=True))
        for entry in self._entries(set(numbers.row)):
            if (number := number_of.get((entry.row, entry.version))) is not None:
                yield number, entry

    def excerpts(self, places: Sequence[tuple[int, int]]) -> list[Excerpt]:
        """The words around each place, which is a text's number and a character in it."""
        wanted: dict[int, set[int]] = {}
        for number, place in places:
            wanted.setdefault(number, set()).add(place)
        excerpts = {
            (number, place): excerpt(entry.text, place)
            for number, entry in self.entries(wanted)
            for place in wanted[number]
        }
        return [excerpts[place] for place in places]

    def firings_of(self, latents: Collection[int]) -> pd.DataFrame:
        """A row for each text and each of these latents that fires on it."""
        wanted = np.zeros(self.width, bool)
        wanted[list(latents)] = True
        # With nested indexing, mypy spends a minute on this line.
        kept = [firings.compress(wanted.take(firings["latent"])) for firings in self._firings()]
        table = pd.DataFrame(np.concatenate(kept))
        table["text"] = np.repeat(np.arange(len(kept)), list(map(len, kept)))
        return table.join(self.texts[["row", "patient"]], on="text")

    def pooled(self, numbers: Sequence[int]) -> Pooled:
        """Each latent's maximum on each of these texts."""
        place_of = {number: place for place, number in enumerate(numbers)}
        table = np.zeros((len(numbers), self.width), np.float32)
        for number, firings in enumerate(self._firings()):
            if number in place_of:
                table[place_of[number], firings["latent"]] = firings["value"]
        return table

    @cached_property
    def latent_summary(self) -> LatentSummary:
        tokens, total, on_race = np.zeros((3, self.width))
        fired = np.zeros(self.width, int)
        values, weakest = np.zeros((self.width, TOP_EXAMPLES), np.float32), np.zeros(self.width, np.float32)
        texts, peaks = np.full((2, self.width, TOP_EXAMPLES), -1)
        for number, firings in enumerate(self._firings()):
            latent = firings["latent"].astype(np.intp)
            tokens[latent] += firings["tokens"]
            total[latent] += firings["value"]
            on_race[latent] += firings["value"] * (firings["peak"] != firings["apart"])
            fired[latent] += 1
            better = firings[firings["value"] > weakest[latent]]
            slots = (better["latent"], values[better["latent"]].argmin(axis=1))
            values[slots], texts[slots], peaks[slots] = better["value"], number, better["peak"]
            weakest[better["latent"]] = values[better["latent"]].min(axis=1)
        order = np.argsort(-values, axis=1, kind="stable")
        texts, peaks = (np.take_along_axis(table, order, axis=1) for table in (texts, peaks))
        share = np.divide(on_race, total, out=np.zeros(self.width), where=total > 0)
        density = tokens / self.texts.tokens.sum()
        return LatentSummary(density=density, on_race=share, fired=fired, top_texts=texts, top_peaks=peaks)

    def keep_text(self) -> None:
        """Save the texts and their columns. Rare values, such as record numbers and names, are left out."""
        schema = pa.schema({"row": pa.int64(), "version": pa.int64(), "text": pa.string(), "fields": pa.string()})
        rare = {name: (self.column(name).shared(self.texts.patient) == RARE).to_numpy() for name in self.labels}

        def as_row(number: int, entry: Entry) -> dict[str, Any]:
            fields = {name: RARE if rare[name][number] else value for name, value in entry.fields.items()}
            return vars(entry) | {"fields": json.dumps(fields)}

        def write(path: Path) -> None:
            with pq.ParquetWriter(path, schema) as writer:
                for rows in _chunks(itertools.starmap(as_row, self.entries()), _TEXTS_AT_ONCE):
                    writer.write_table(pa.Table.from_pylist(rows, schema))

        self.store.write(f"{_TEXTS}.parquet", write)

    def save(self, folder: str | Path) -> Index:
        """A copy that holds the notes' text, and so opens without the cohort."""
        copy = Store(folder)
        with copy.locked():
            copy.claim(self.manifest)
            for table in self.store.folder.glob("*.parquet"):
                copy.write(table.name, partial(shutil.copyfile, table))
            (saved := Index(copy, self._cohort)).keep_text()
        return saved

    def _firings(self) -> Iterator[np.ndarray]:
        for rows in self.store.batches():
            yield from (np.frombuffer(packed, FIRING) for packed in rows.firings)

    def _entries(self, rows: set[int]) -> Iterator[Entry]:
        if (self.store.folder / f"{_TEXTS}.parquet").exists():
            for batch in self.store.batches(_TEXTS):
                for saved in batch[batch.row.isin(rows)].itertuples():
                    yield Entry(row=saved.row, version=saved.version, text=saved.text, fields=json.loads(saved.fields))
            return
        if self._cohort is None:
            raise AuditError(f"The index in {self.store.folder} holds no text. Run it again on its cohort.")
        cohort_hash = CohortHash()
        for row, note in enumerate(self._cohort, 1):
            cohort_hash.add(note)
            if row in rows and isinstance(note, Note):
                yield from (entry for entry in self.plan.entries(row, note) if isinstance(entry, Entry))
        if str(cohort_hash) != self.manifest["cohort_hash"]:
            raise AuditError("The cohort has changed since it was indexed. Index it again.")


def _chunks(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    while chunk := list(itertools.islice(items, size)):
        yield chunk


def is_saved_study(path: str | Path) -> bool:
    return (Path(path).expanduser() / MANIFEST).is_file()


def open_index(folder: str | Path) -> Index:
    return Index(Store(folder))
