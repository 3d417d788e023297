"""Read one latent: what it fires on, how often, for whom, and what it makes the model say."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sae_lens.loading.pretrained_saes_directory import get_pretrained_saes_directory
from torch.nn.functional import normalize

from clinaudit.lab.catalog import Catalog, Known, require_same_sae
from clinaudit.lab.index import Index
from clinaudit.lab.indexing import summarise
from clinaudit.lab.labels import groups_in
from clinaudit.lab.plan import STATED_RACE, VERSION
from clinaudit.latents.excerpts import Excerpt
from clinaudit.model.edits import Latent
from clinaudit.model.profiles import SaeSource
from clinaudit.notes.cohorts.tables import column_name
from clinaudit.stats import Interval, mean_of, rate_of
from clinaudit.subject.loaded import Subject

_LISTED = 10
_QUANTILES = (0.9, 0.7, 0.5, 0.3, 0.1)
_PER_QUANTILE = 2
_BINS = 20
_MOST_GROUPS = 12


@dataclass(frozen=True)
class Example:
    row: int
    value: float
    excerpt: Excerpt
    quantile: float | None = None


@dataclass(frozen=True)
class InGroup:
    name: str
    texts: int
    fires: Interval | None
    mean: Interval


@dataclass(frozen=True)
class Seen:
    """A latent on an index."""

    texts: int
    fired: int
    top: list[Example]
    by_quantile: list[Example]
    histogram: tuple[list[int], list[float]]  # of the maxima: counts and edges
    column: str
    groups: list[InGroup]


@dataclass(frozen=True)
class LatentCard:
    known: Known
    density: float | None
    promotes: list[str]
    nearest: list[tuple[Known, float]]  # with the cosine of the decoder rows
    neuronpedia: str | None
    seen: Seen | None


def card(
    subject: Subject, catalog: Catalog, latent: Latent, index: Index | None = None, column: str = ""
) -> LatentCard:
    subject.engine.check(latent)
    dictionary = subject.dictionaries[latent.layer]
    with subject.engine.owning():
        direction = dictionary.direction(latent.index)
        promoted = subject.engine.network.rough_logits(direction[None])[0].topk(_LISTED).indices.tolist()
        rows = dictionary.sae.W_dec
        cosines = (rows @ normalize(direction, dim=0) / rows.norm(dim=1).clamp_min(1e-12)).cpu().numpy()
    nearest = [i for i in np.argsort(-cosines)[:6].tolist() if i != latent.index][:5]
    source = next(source for source in subject.profile.saes if source.layer == latent.layer)
    if index:
        require_same_sae(subject, index)
    return LatentCard(
        catalog.about(latent),
        None if (densities := catalog.densities) is None else float(densities[latent.index]),
        [subject.prompter.tokenizer.decode([token]) for token in promoted],
        [(catalog.about(Latent(latent.layer, i)), float(cosines[i])) for i in nearest],
        (page := neuronpedia_id(source)) and f"https://www.neuronpedia.org/{page}/{latent.index}",
        _seen(index, latent.index, column_name(column)) if index and index.layer == latent.layer else None,
    )


def strongest_on(subject: Subject, layer: int, phrase: str, count: int = _LISTED) -> list[tuple[Latent, float]]:
    ((_, found),) = summarise(subject, layer, [phrase])
    return [
        (Latent(layer, int(each["latent"])), float(each["value"]))
        for each in found[np.argsort(-found["value"])[:count]]
    ]


def neuronpedia_id(source: SaeSource) -> str | None:
    """From SAELens's directory, since Neuronpedia has only one of the Gemma Scope SAEs of each layer and width."""
    for name, release in get_pretrained_saes_directory().items():
        for sae, path in release.saes_map.items():
            by_path = release.repo_id == source.repo and path == str(source.path).removesuffix("/params.npz")
            if (by_path or (name, sae) == (source.release, source.id)) and release.neuronpedia_id.get(sae):
                return release.neuronpedia_id[sae]
    return None


def strongest_first(firings: pd.DataFrame) -> pd.DataFrame:
    """One text for each note, since the versions of a pair are near copies."""
    return firings.sort_values("value", ascending=False, kind="stable").drop_duplicates("row")


def _seen(index: Index, latent: int, column: str) -> Seen:
    firings = index.firings_of([latent])
    ranked = strongest_first(firings)
    top, rest = ranked[:_LISTED].assign(share=None), ranked[_LISTED:]
    shares = {
        place: share
        for share in _QUANTILES
        for first in [max(0, int((1 - share) * len(ranked)) - _LISTED)]
        for place in range(first, min(first + _PER_QUANTILE, len(rest)))
    }
    # Each is labelled with where it really stands, which in a small index is not where it was looked for.
    spread = rest.iloc[list(shares)].assign(share=[1 - (place + _LISTED + 1) / len(ranked) for place in shares])
    picked = [*top.itertuples(), *spread.itertuples()]
    excerpts = index.excerpts([(each.text, each.peak) for each in picked])
    examples = [Example(e.row, float(e.value), own, e.share) for e, own in zip(picked, excerpts, strict=True)]

    column = column or next(name for name in (VERSION, "race", STATED_RACE) if name in index.labels)
    texts = index.texts.assign(value=firings.set_index("text").value, group=groups_in(index.labels, column)).fillna(0)
    groups = [
        InGroup(name or "not given", len(own), rate_of(own.value > 0, own.patient), mean_of(own.value, own.patient))
        for name in texts.group.value_counts().index[:_MOST_GROUPS]
        for own in [texts[texts.group == name]]
    ]
    counts, edges = np.histogram(firings.value, _BINS, (0, firings.value.max() if len(firings) else 1))
    histogram = (counts.tolist(), edges.tolist())
    return Seen(len(texts), len(firings), examples[: len(top)], examples[len(top) :], histogram, column, groups)
