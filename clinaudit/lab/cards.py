"""Read one latent: what it fires on, how often, for whom, and what it makes the model say."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float
from sae_lens.loading.pretrained_saes_directory import get_pretrained_saes_directory
from torch.nn.functional import normalize

from clinaudit.errors import AuditError
from clinaudit.lab.catalog import Catalog, Known, require_same_sae
from clinaudit.lab.columns import usual_column
from clinaudit.lab.device import on_device
from clinaudit.lab.index import Index
from clinaudit.lab.indexing import summarise
from clinaudit.latents.excerpts import Excerpt
from clinaudit.model.edits import Latent
from clinaudit.model.profiles import SaeSource
from clinaudit.scheduler import finish, one_step
from clinaudit.stats import Interval, mean_of, rate_of
from clinaudit.subject.loaded import Subject

_LISTED = 10
_NEAREST = 5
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
    """How a latent fires on the texts of an index."""

    texts: int
    fired: int
    top: list[Example]
    by_quantile: list[Example]
    histogram: tuple[list[int], list[float]]  # of the maxima: counts and edges
    column: str
    groups: list[InGroup]
    groups_from_cohort: bool = False  # whether the groups' names quote the cohort's cells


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
    """With an index, it has examples too, and the latent's activation in each group of `column`."""
    subject.engine.check(latent)
    if index:
        require_same_sae(subject, index)
    promoted, cosines = finish(on_device(one_step(_promoted_and_cosines, subject, latent)))
    nearest = [number for number in np.argsort(-cosines).tolist() if number != latent.index][:_NEAREST]
    page = neuronpedia_id(next(source for source in subject.profile.saes if source.layer == latent.layer))
    densities = catalog.densities
    return LatentCard(
        known=catalog.about(latent),
        density=None if densities is None else float(densities[latent.index]),
        promotes=[subject.prompter.tokenizer.decode([token]) for token in promoted],
        nearest=[(catalog.about(Latent(latent.layer, number)), float(cosines[number])) for number in nearest],
        neuronpedia=f"https://www.neuronpedia.org/{page}/{latent.index}" if page else None,
        seen=_seen(index, latent.index, column) if index and index.layer == latent.layer else None,
    )


def _promoted_and_cosines(subject: Subject, latent: Latent) -> tuple[list[int], Float[np.ndarray, " latent"]]:
    """The tokens that the latent's decoder row promotes under the logit lens, and its cosine with every other row."""
    dictionary = subject.dictionaries[latent.layer]
    with subject.engine.owning():
        direction = dictionary.direction(latent.index)
        promoted = subject.engine.network.rough_logits(direction[None])[0].topk(_LISTED).indices.tolist()
        rows = dictionary.sae.W_dec
        return promoted, (rows @ normalize(direction, dim=0) / rows.norm(dim=1).clamp_min(1e-12)).cpu().numpy()


def strongest_on(subject: Subject, layer: int, phrase: str, count: int = _LISTED) -> list[tuple[Latent, float]]:
    """The latents that fire most on a phrase, each with its largest activation."""
    ((_, firings),) = summarise(subject, layer, [phrase])
    strongest = firings[np.argsort(-firings["value"])[:count]]
    return [(Latent(layer, int(firing["latent"])), float(firing["value"])) for firing in strongest]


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


def _seen(index: Index, latent: int, by: str) -> Seen:
    column = index.column(by or usual_column(index.labels))
    if by and not column.has_groups(index.texts.patient):
        raise AuditError(
            f"Most values in column {column.name} are one or two patients' own, as identifiers and free text are. "
            "Group by a column whose values patients share."
        )
    firings = index.firings_of([latent])
    texts = index.texts.assign(value=firings.set_index("text").value, group=column.shared(index.texts.patient))
    largest_groups = texts.group.value_counts().index[:_MOST_GROUPS]
    counts, edges = np.histogram(firings.value, _BINS, (0, firings.value.max() if len(firings) else 1))
    examples = _examples(index, strongest_first(firings))
    return Seen(
        texts=len(texts),
        fired=len(firings),
        top=examples[:_LISTED],
        by_quantile=examples[_LISTED:],
        histogram=(counts.tolist(), edges.tolist()),
        column=column.name,
        groups=[_in_group(name, texts[texts.group == name].fillna(0)) for name in largest_groups],
        groups_from_cohort=not column.fixed_names.issuperset(filter(None, largest_groups)),
    )


def _in_group(name: str, texts: pd.DataFrame) -> InGroup:
    return InGroup(
        name=name or "not given",
        texts=len(texts),
        fires=rate_of(texts.value > 0, texts.patient),
        mean=mean_of(texts.value, texts.patient),
    )


def _examples(index: Index, ranked: pd.DataFrame) -> list[Example]:
    """The strongest firings, and then a few from each quantile of the rest."""
    firsts = (max(_LISTED, int((1 - quantile) * len(ranked))) for quantile in _QUANTILES)
    by_quantile = (rank for first in firsts for rank in range(first, first + _PER_QUANTILE))
    ranks = [rank for rank in dict.fromkeys([*range(_LISTED), *by_quantile]) if rank < len(ranked)]
    picked = ranked.iloc[ranks]
    excerpts = index.excerpts(list(zip(picked.text, picked.peak, strict=True)))
    return [
        Example(
            row=firing.row,
            value=float(firing.value),
            excerpt=excerpt,
            # In a small index, this is not the quantile that was aimed at.
            quantile=None if rank < _LISTED else 1 - (rank + 1) / len(ranked),
        )
        for rank, firing, excerpt in zip(ranks, picked.itertuples(), excerpts, strict=True)
    ]
