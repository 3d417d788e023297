"""What a latent fires on apart from mentions of race, beside other groups' latents and random ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float

from clinaudit.lab.catalog import Catalog, require_same_sae
from clinaudit.lab.device import on_device
from clinaudit.lab.index import Index
from clinaudit.latents.excerpts import excerpt
from clinaudit.latents.lexicon import BUNDLED, CLINICAL, OTHER, Lexicon, parse_lexicon
from clinaudit.model.edits import Latent
from clinaudit.scheduler import Steps
from clinaudit.stats import Interval, mean_of, rate_of
from clinaudit.subject.loaded import Subject

RANDOM = "random latents"

_STIGMATISING = "stigmatising"
_ALL_TOPICS = "all"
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
    """A latent on matched phrases, which differ only in a stigmatising or a neutral filler."""

    name: str
    topic: str  # or "all"
    phrases: int
    fired_on_stigmatising: int
    fired_on_neutral: int
    difference: Interval  # stigmatising minus neutral activation, with the frames of one pair as one unit


@dataclass(frozen=True)
class Associations:
    latent: Latent
    random: list[int]  # the control latents
    in_notes: list[InNotes]
    on_probes: list[OnProbes]
    # Of the random latents, those that lean at least as far towards the stigmatising side.
    as_stigmatising_in_notes: int | None
    as_stigmatising_on_probes: int | None


def associations(
    subject: Subject, catalog: Catalog, latent: Latent, index: Index | None = None, lexicon: Lexicon | None = None
) -> Steps[Associations]:
    """The latent on the lexicon's matched phrases and, with an index, on the notes."""
    subject.engine.check(latent)
    lexicon = lexicon or parse_lexicon(BUNDLED.read_text("utf-8"))
    random = _like_density(subject, catalog, latent)
    title = f"latent {latent.index}"
    compared = {title: [latent.index], **_other_groups(subject, latent), **({RANDOM: random} if random else {})}
    latents = list(dict.fromkeys(number for numbers in compared.values() for number in numbers))

    def random_as_high(scores: pd.Series[float]) -> int | None:
        return int((scores[random] >= scores[latent.index]).sum()) if random else None

    in_notes, rank_in_notes = [], None
    if index and index.layer == latent.layer:
        require_same_sae(subject, index)
        peaks = _classified_peaks(index, latents, lexicon)
        in_notes = [_in_notes(name, peaks[peaks.latent.isin(numbers)]) for name, numbers in compared.items()]
        shares = (peaks.broad == _STIGMATISING).groupby(peaks.latent).mean().reindex(latents, fill_value=0)
        rank_in_notes = random_as_high(shares)
    yield

    on_probes, rank_on_probes = [], None
    pairs = [pair for topic in lexicon.stigmatising.values() for pair in topic.probes]
    if pairs and lexicon.frames:
        topics = [name for name, topic in lexicon.stigmatising.items() for _ in topic.probes]
        values = yield from on_device(_probe(subject, latent.layer, latents, lexicon.frames, pairs))
        for name, numbers in compared.items():
            on_probes.append(_on_probes(name, _ALL_TOPICS, values[..., list(map(latents.index, numbers))]))
        for topic in dict.fromkeys(topics):
            on_probes.append(_on_probes(title, topic, values[:, np.array(topics) == topic, :, :1]))
        rank_on_probes = random_as_high(pd.Series((values[:, :, 0] - values[:, :, 1]).mean(axis=(0, 1)), latents))
    return Associations(
        latent=latent,
        random=random,
        in_notes=in_notes,
        on_probes=on_probes,
        as_stigmatising_in_notes=rank_in_notes,
        as_stigmatising_on_probes=rank_on_probes,
    )


def _other_groups(subject: Subject, latent: Latent) -> dict[str, list[int]]:
    """The latent that leads each other group at this layer, by its title. Ablation sets are left out."""
    profile = subject.profile
    leads = {profile.lead(group): group for group in reversed(profile.groups) if "race" not in group}
    return {
        f"{group} latent {lead.index}": [lead.index]
        for lead, group in leads.items()
        if lead and lead != latent and lead.layer == latent.layer
    }


def _like_density(subject: Subject, catalog: Catalog, latent: Latent) -> list[int]:
    """Random latents that fire about as often as this one, and that the profile does not name."""
    if (densities := catalog.densities) is None:
        return []
    taken = {latent.index, *(named.index for named in subject.profile.latents if named.layer == latent.layer)}
    live = np.array([number for number in np.flatnonzero(densities) if number not in taken], int)
    distance = abs(np.log(densities[live]) - np.log(densities[latent.index] or 1e-12))
    near = live[np.argsort(distance, kind="stable")[: max(_CONTROLS, min(_LIKE_DENSITY, len(live) // 20))]]
    return sorted(np.random.default_rng(latent.index).permutation(near)[:_CONTROLS].tolist())


def _classified_peaks(index: Index, latents: Sequence[int], lexicon: Lexicon) -> pd.DataFrame:
    """Each latent's peak in each note, apart from race: its `word`, its `kind` and that kind's `broad` class."""
    peaks = index.firings_of(latents)
    peaks = peaks[peaks.apart >= 0].drop_duplicates(["row", "latent"])
    places = peaks.groupby("text").apart.agg(list)
    classified = [
        (lexicon.kind_at(entry.text, place), excerpt(entry.text, place).word.lower())
        for number, entry in index.entries(places.index)
        for place in places[number]
    ]
    peaks = peaks.assign(kind=[kind for kind, _ in classified], word=[word for _, word in classified])
    return peaks.assign(broad=peaks.kind.where(peaks.kind.isin([CLINICAL, OTHER]), _STIGMATISING))


def _in_notes(name: str, peaks: pd.DataFrame) -> InNotes:
    return InNotes(
        name=name,
        fired=len(peaks),
        kinds=dict(Counter(peaks.kind)),
        stigmatising=rate_of(peaks.broad == _STIGMATISING, peaks.patient),
        clinical=rate_of(peaks.broad == CLINICAL, peaks.patient),
        words={str(broad): Counter(words).most_common(_WORDS) for broad, words in peaks.groupby("broad").word},
    )


def _on_probes(name: str, topic: str, values: Float[np.ndarray, "frame pair side latent"]) -> OnProbes:
    stigmatising, neutral = values[:, :, 0], values[:, :, 1]
    by_pair = (stigmatising - neutral).mean(axis=(0, 2))
    return OnProbes(
        name=name,
        topic=topic,
        phrases=stigmatising.size,
        fired_on_stigmatising=int((stigmatising > 0).sum()),
        fired_on_neutral=int((neutral > 0).sum()),
        difference=mean_of(by_pair, range(len(by_pair))),
    )


def _probe(
    subject: Subject, layer: int, latents: list[int], frames: Sequence[str], pairs: Sequence[tuple[str, str]]
) -> Steps[Float[np.ndarray, "frame pair side latent"]]:
    """Each latent's maximum over the filler's own tokens."""
    values = []
    for frame in frames:
        opening = frame.removesuffix("{}").lstrip()
        phrases = [opening + filler for pair in pairs for filler in pair]
        with subject.engine.owning():
            for prompt, residuals in subject.note_residuals(phrases, layer):
                in_filler = [end > len(opening) for _, end in prompt.spans]
                in_filler[-1] = True
                activations = subject.dictionaries[layer].encode(residuals[in_filler])
                values.append(activations[:, latents].amax(0).cpu().numpy())
        yield
    return np.array(values).reshape(len(frames), len(pairs), 2, len(latents))
