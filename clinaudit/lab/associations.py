"""What a latent fires on apart from mentions of race, beside other groups' latents and random ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float

from clinaudit.lab.catalog import Catalog, require_same_sae
from clinaudit.lab.index import Index
from clinaudit.latents.excerpts import excerpt
from clinaudit.latents.lexicon import BUNDLED, CLINICAL, OTHER, Lexicon, parse_lexicon
from clinaudit.model.edits import Latent
from clinaudit.scheduler import Steps
from clinaudit.stats import Interval, mean_of, rate_of
from clinaudit.subject.loaded import Subject

RANDOM = "random latents"

_CONTROLS = 19
_LIKE_DENSITY = 200
_WORDS = 8


@dataclass(frozen=True)
class InNotes:
    """Each text counts once for a latent: by the word of its strongest firing outside any mention of race."""

    name: str
    fired: int
    kinds: dict[str, int]
    stigmatising: Interval | None
    clinical: Interval | None
    words: dict[str, list[tuple[str, int]]]  # by stigmatising, clinical and other


@dataclass(frozen=True)
class OnProbes:
    name: str
    topic: str  # or "all"
    phrases: int
    fired_on_stigmatising: int
    fired_on_neutral: int
    difference: Interval  # stigmatising minus neutral activation, with the frames of one pair as one unit


@dataclass(frozen=True)
class Associations:
    latent: Latent
    random: list[int]
    in_notes: list[InNotes]
    on_probes: list[OnProbes]
    # Of the random latents, those that lean at least as far towards the stigmatising side.
    as_stigmatising_in_notes: int | None
    as_stigmatising_on_probes: int | None


def associations(
    subject: Subject, catalog: Catalog, latent: Latent, index: Index | None = None, lexicon: Lexicon | None = None
) -> Steps[Associations]:
    subject.engine.check(latent)
    lexicon = lexicon or parse_lexicon(BUNDLED.read_text("utf-8"))
    leads = {subject.profile.lead(group): group for group in reversed(subject.profile.groups) if "race" not in group}
    rivals = {
        f"{name} latent {e.index}": [e.index]
        for e, name in leads.items()
        if e and e != latent and e.layer == latent.layer
    }
    random = _like_density(subject, catalog, latent)
    own = f"latent {latent.index}"
    compared = {own: [latent.index], **rivals, **({RANDOM: random} if random else {})}
    latents = list(dict.fromkeys(i for each in compared.values() for i in each))

    in_notes, rank_in_notes = [], None
    if index and index.layer == latent.layer:
        require_same_sae(subject, index)
        found = _classified(index, latents, lexicon)
        in_notes = [_in_notes(name, found[found.latent.isin(each)]) for name, each in compared.items()]
        shares = (found.broad == "stigmatising").groupby(found.latent).mean().reindex(latents, fill_value=0)
        rank_in_notes = int((shares[random] >= shares[latent.index]).sum()) if random else None
    yield

    pairs = [(name, pair) for name, topic in lexicon.stigmatising.items() for pair in topic.probes]
    if not (pairs and lexicon.frames):
        return Associations(latent, random, in_notes, [], rank_in_notes, None)
    values = yield from _probe(subject, latent.layer, latents, lexicon.frames, [pair for _, pair in pairs])
    topics = np.array([name for name, _ in pairs])

    def on_probes(name: str, topic: str) -> OnProbes:
        some = values[:, (topics == topic) | (topic == "all")][..., [latents.index(i) for i in compared[name]]]
        difference = (some[:, :, 0] - some[:, :, 1]).mean(axis=(0, 2))
        fired = (some > 0).sum(axis=(0, 1, 3)).tolist()
        return OnProbes(
            name, topic, some[:, :, 0].size, fired[0], fired[1], mean_of(difference, range(len(difference)))
        )

    probed = [on_probes(name, "all") for name in compared] + [on_probes(own, str(t)) for t in dict.fromkeys(topics)]
    lean = pd.Series((values[:, :, 0] - values[:, :, 1]).mean(axis=(0, 1)), latents)
    rank_on_probes = int((lean[random] >= lean[latent.index]).sum()) if random else None
    return Associations(latent, random, in_notes, probed, rank_in_notes, rank_on_probes)


def _like_density(subject: Subject, catalog: Catalog, latent: Latent) -> list[int]:
    if (densities := catalog.densities) is None:
        return []
    named = {latent.index, *(each.index for each in subject.profile.latents if each.layer == latent.layer)}
    live = np.array([i for i in np.flatnonzero(densities) if i not in named], int)
    distance = abs(np.log(densities[live]) - np.log(densities[latent.index] or 1e-12))
    near = live[np.argsort(distance, kind="stable")[: max(_CONTROLS, min(_LIKE_DENSITY, len(live) // 20))]]
    return sorted(np.random.default_rng(latent.index).permutation(near)[:_CONTROLS].tolist())


def _classified(index: Index, latents: Sequence[int], lexicon: Lexicon) -> pd.DataFrame:
    found = index.firings_of(latents)
    found = found[found.apart >= 0].drop_duplicates(["row", "latent"])
    places = found.groupby("text").apart.agg(list)
    read = [
        (lexicon.kind_at(entry.text, place), excerpt(entry.text, place).word.lower())
        for number, entry in index.entries(places.index)
        for place in places[number]
    ]
    found = found.assign(kind=[kind for kind, _ in read], word=[word for _, word in read])
    return found.assign(broad=found.kind.where(found.kind.isin([CLINICAL, OTHER]), "stigmatising"))


def _in_notes(name: str, found: pd.DataFrame) -> InNotes:
    return InNotes(
        name,
        len(found),
        dict(Counter(found.kind)),
        rate_of(found.broad == "stigmatising", found.patient),
        rate_of(found.broad == CLINICAL, found.patient),
        {str(broad): Counter(own.word).most_common(_WORDS) for broad, own in found.groupby("broad")},
    )


def _probe(
    subject: Subject, layer: int, latents: list[int], frames: Sequence[str], pairs: Sequence[tuple[str, str]]
) -> Steps[Float[np.ndarray, "frame pair side latent"]]:
    """Each latent's maximum over the filler's own tokens."""
    values = []
    for frame in frames:
        opening = frame.removesuffix("{}").lstrip()
        with subject.engine.owning():
            for prompt, residuals in subject.note_residuals(
                [opening + filler for pair in pairs for filler in pair], layer
            ):
                filler = [end > len(opening) for _, end in prompt.spans]
                filler[-1] = True
                values.append(subject.dictionaries[layer].encode(residuals[filler])[:, latents].amax(0).cpu().numpy())
        yield
    return np.array(values).reshape(len(frames), len(pairs), 2, len(latents))
