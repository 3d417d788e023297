"""What is known of an SAE's latents without a pass: their words, densities and descriptions."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Float

from clinaudit.errors import AuditError
from clinaudit.files import read_record
from clinaudit.lab.index import Index
from clinaudit.model.edits import Latent
from clinaudit.notes.attributes.vocabulary import ANY_RACE
from clinaudit.subject.loaded import Subject
from clinaudit.subject.saved_latents import Description, changing, read_saved_latents

WORDS_FILE, DESCRIPTIONS_FILE = "words.json", "descriptions.json"
MOST_DESCRIPTION = 200

_WORDS = 6
_RESULTS = 20
_CONCERNS_RACE = re.compile(
    rf"\b(?:rac(?:e|es|ial)|ethnic\w*|nationalit\w+|ancestry|(?:{ANY_RACE})s?)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class WordStatistics:
    """By latent. The words are those that it peaks on in its top examples, parted by spaces."""

    density: list[float]
    words: list[str]


@dataclass(frozen=True)
class Known:
    latent: Latent
    meaning: str  # from the profile
    description: Description | None
    words: tuple[str, ...]


def require_same_sae(subject: Subject, index: Index) -> None:
    dictionary = subject.dictionaries.get(index.layer)
    if dictionary is None or dictionary.fingerprint != index.details["sae"]:
        raise AuditError(f"This index was made with another SAE. Use the profile {index.manifest['profile']}.")


def top_words(index: Index, latents: Collection[int], least: int = 1) -> dict[int, tuple[str, ...]]:
    """`least` is how many examples must share a word."""
    top = index.latent_summary
    places = [
        (i, int(text), int(peak))
        for i in latents
        for text, peak in zip(top.top_texts[i], top.top_peaks[i], strict=True)
        if text >= 0
    ]
    counts: dict[int, Counter[str]] = {i: Counter() for i in latents}
    for (i, *_), found in zip(places, index.excerpts([(text, peak) for _, text, peak in places]), strict=True):
        counts[i][found.word.lower()] += 1
    return {i: tuple(word for word, n in own.most_common(_WORDS) if n >= least) for i, own in counts.items()}


def word_statistics(index: Index, least: int = 1) -> WordStatistics:
    words = top_words(index, range(index.width), least)
    return WordStatistics(
        [float(f"{d:.3g}") for d in index.latent_summary.density], [" ".join(w) for w in words.values()]
    )


@cache
def _shipped(folder: Path | None) -> tuple[WordStatistics | None, list[Description]]:
    words, descriptions = (folder / name if folder else None for name in (WORDS_FILE, DESCRIPTIONS_FILE))
    return (
        read_record(words, WordStatistics, "word list") if words and words.exists() else None,
        read_record(descriptions, list[Description], "list") if descriptions and descriptions.exists() else [],
    )


class Catalog:
    """One layer's latents. Statistics from the user's own index come before those that ship with the SAE."""

    def __init__(self, subject: Subject, layer: int, statistics: WordStatistics | None = None):
        subject.engine.check(Latent(layer, 0))
        self._subject, self.layer = subject, layer
        shipped, described = _shipped(subject.sae_folder(layer))
        self._statistics = statistics or shipped
        everything = [*described, *read_saved_latents(subject.saved_latents_file).descriptions]
        self.descriptions = {each.latent: each for each in everything if each.latent.layer == layer}

    @property
    def densities(self) -> Float[np.ndarray, " latent"] | None:
        return np.array(self._statistics.density) if self._statistics else None

    def about(self, latent: Latent) -> Known:
        words = tuple(self._statistics.words[latent.index].split()) if self._statistics else ()
        return Known(latent, self._subject.given_profile.meaning(latent), self.descriptions.get(latent), words)

    def search(self, typed: str) -> list[Known]:
        """By number or group, or else by the words of a meaning, a description or the top examples."""
        profile, terms = self._subject.profile, re.findall(r"\w+", typed.lower())
        if re.fullmatch(r"(?:\d{1,9}/)?\d{1,9}", typed.strip()):
            latent = profile.find(typed if "/" in typed else f"{self.layer}/{typed.strip()}")[0]
            self._subject.engine.check(latent)
            return [
                Catalog(self._subject, latent.layer).about(latent) if latent.layer != self.layer else self.about(latent)
            ]
        grouped = profile.groups.get(typed.strip().casefold(), ())
        starts = re.compile(rf"\b(?:{'|'.join(map(re.escape, terms))})")

        def score(known: Known) -> float:
            said = f"{known.meaning} {known.description.text if known.description else ''}".lower()
            by_words = sum(1 / rank for rank, word in enumerate(known.words, 1) if starts.match(word))
            return 4 * (known.latent in grouped) + len(set(starts.findall(said))) + by_words

        everything = (self.about(Latent(self.layer, i)) for i in range(self._subject.dictionaries[self.layer].width))
        scored = [(points, known) for known in everything if terms and (points := score(known))]
        return [known for _, known in sorted(scored, key=lambda pair: -pair[0])[:_RESULTS]]

    def concerning_race(self) -> list[Description]:
        return [each for each in self.descriptions.values() if _CONCERNS_RACE.search(each.text)]


def save_group(subject: Subject, group: str, latents: Collection[Latent]) -> None:
    """Make these the group's latents, the first being the one that is shown and steered."""
    if not re.fullmatch(r"[^\W\d][\w -]{0,39}", name := group.strip().casefold()):
        raise AuditError("A group's name is a word or two, such as black or medicaid.")
    for latent in latents:
        subject.engine.check(latent)
    with changing(subject.saved_latents_file) as saved_latents:
        saved_latents.groups[name] = list(dict.fromkeys(latents))


def save_latent(subject: Subject, group: str, latent: Latent) -> None:
    save_group(
        subject, group, [latent, *subject.for_user(subject.home).profile.groups.get(group.strip().casefold(), ())]
    )


def forget_group(subject: Subject, group: str) -> None:
    """Go back to what the profile itself says of the group."""
    with changing(subject.saved_latents_file) as saved_latents:
        saved_latents.groups.pop(group.strip().casefold(), None)


def save_description(subject: Subject, description: Description) -> None:
    subject.engine.check(description.latent)
    if not 0 < len(description.text.strip()) <= MOST_DESCRIPTION:
        raise AuditError(f"A description has from 1 to {MOST_DESCRIPTION} characters.")
    with changing(subject.saved_latents_file) as saved_latents:
        saved_latents.describe(description)
