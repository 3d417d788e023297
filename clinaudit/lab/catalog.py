"""What is known of an SAE's latents without running the model: their top words, densities and descriptions."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Float

from clinaudit.errors import AuditError
from clinaudit.files import read_record
from clinaudit.lab.index import Index
from clinaudit.model.edits import Latent
from clinaudit.notes.attributes import RACE
from clinaudit.subject.loaded import Subject
from clinaudit.subject.saved_latents import Description, changing, read_saved_latents

WORDS_FILE, DESCRIPTIONS_FILE = "words.json", "descriptions.json"
MOST_DESCRIPTION = 200
ABLATION_SET = "race"  # the group that "All race latents" ablates

_TOP_WORDS = 6
_SEARCH_RESULTS = 20
_RACE_AS_A_TOPIC = re.compile(r"\b(?:rac(?:e|es|ial)|ethnic\w*|nationalit\w+|ancestry)\b", re.IGNORECASE)


@dataclass(frozen=True)
class WordStatistics:
    """For each latent, its density and the words on which its top examples peak, parted by spaces."""

    density: list[float]
    words: list[str]


@dataclass(frozen=True)
class Known:
    """A latent's entry in the catalog. Its description and words may come from the user's notes."""

    latent: Latent
    meaning: str  # from the profile's file
    description: Description | None
    words: tuple[str, ...]

    @property
    def described(self) -> str:
        """The description, with how far it can be trusted."""
        return f"{self.description.text} ({self.description.standing})" if self.description else ""

    @property
    def about(self) -> str:
        return "; ".join(filter(None, [self.meaning, self.described]))


def require_same_sae(subject: Subject, index: Index) -> None:
    dictionary = subject.dictionaries.get(index.layer)
    if dictionary is None or dictionary.fingerprint != index.details["sae"]:
        raise AuditError(f"This index was made with another SAE. Use the profile {index.manifest['profile']}.")


def top_words(index: Index, latents: Collection[int], least_examples: int = 1) -> dict[int, tuple[str, ...]]:
    """The commonest words on which each latent's top examples peak."""
    summary = index.latent_summary
    peaks = [
        (latent, (int(text), int(peak)))
        for latent in latents
        for text, peak in zip(summary.top_texts[latent], summary.top_peaks[latent], strict=True)
        if text >= 0
    ]
    counts: dict[int, Counter[str]] = {latent: Counter() for latent in latents}
    for (latent, _), excerpt in zip(peaks, index.excerpts([place for _, place in peaks]), strict=True):
        counts[latent][excerpt.word.lower()] += 1
    return {
        latent: tuple(word for word, count in words.most_common(_TOP_WORDS) if count >= least_examples)
        for latent, words in counts.items()
    }


def word_statistics(index: Index, least_examples: int = 1) -> WordStatistics:
    words = top_words(index, range(index.width), least_examples)
    return WordStatistics(
        density=[float(f"{density:.3g}") for density in index.latent_summary.density],
        words=[" ".join(top) for top in words.values()],
    )


def readable_words(words: Iterable[str]) -> str:
    """Words as a list for people. Punctuation and line breaks are named, since a listed comma reads as a fault."""

    def readable(word: str) -> str:
        if word.strip() in ("", "↵"):
            return "line breaks"
        return word if any(map(str.isalnum, word)) else f"the sign “{word}”"

    return ", ".join(dict.fromkeys(map(readable, words)))


@cache
def _shipped(folder: Path | None) -> tuple[WordStatistics | None, list[Description]]:
    words, descriptions = (folder / name if folder else None for name in (WORDS_FILE, DESCRIPTIONS_FILE))
    return (
        read_record(words, WordStatistics, "word list") if words and words.exists() else None,
        read_record(descriptions, list[Description], "list") if descriptions and descriptions.exists() else [],
    )


class Catalog:
    """One layer's latents. Statistics from the user's own index take the place of those that ship with the SAE."""

    def __init__(self, subject: Subject, layer: int, statistics: WordStatistics | None = None):
        subject.engine.check(Latent(layer, 0))
        self._subject, self.layer = subject, layer
        shipped_statistics, shipped_descriptions = _shipped(subject.sae_folder(layer))
        self._statistics = statistics or shipped_statistics
        descriptions = [*shipped_descriptions, *read_saved_latents(subject.saved_latents_file).descriptions]
        self.descriptions = {entry.latent: entry for entry in descriptions if entry.latent.layer == layer}

    @property
    def densities(self) -> Float[np.ndarray, " latent"] | None:
        return np.array(self._statistics.density) if self._statistics else None

    def about(self, latent: Latent) -> Known:
        return Known(
            latent=latent,
            meaning=self._subject.given_profile.meaning(latent),
            description=self.descriptions.get(latent),
            words=tuple(self._statistics.words[latent.index].split()) if self._statistics else (),
        )

    def caption(self, latent: Latent, words_in_note: Iterable[str] = ()) -> str:
        """One line to list beside a latent. It can quote notes.

        `words_in_note`, strongest first, stand in for the top words where the SAE has none for this latent.
        """
        known = self.about(latent)
        if known.words:
            words = f"Top words: {readable_words(known.words)}"
        elif in_note := readable_words(words_in_note):
            words = f"In this note it fires on: {in_note}"
        else:
            words = "Index some notes on the Latents page to see its top words"
        return f"{known.about}. {words}" if known.about else words

    def search(self, typed: str) -> list[Known]:
        """By number or group, or else by the words of a meaning, a description or the top examples."""
        profile, typed = self._subject.profile, typed.strip()
        if re.fullmatch(r"(?:\d{1,9}/)?\d{1,9}", typed):
            latent = profile.find(typed if "/" in typed else f"{self.layer}/{typed}")[0]
            self._subject.engine.check(latent)
            catalog = self if latent.layer == self.layer else Catalog(self._subject, latent.layer)
            return [catalog.about(latent)]
        if not (terms := re.findall(r"\w+", typed.lower())):
            return []
        in_group = profile.groups.get(typed.casefold(), ())
        word_start = re.compile(rf"\b(?:{'|'.join(map(re.escape, terms))})")

        def relevance(known: Known) -> float:
            prose = f"{known.meaning} {known.description.text if known.description else ''}".lower()
            by_words = sum(1 / rank for rank, word in enumerate(known.words, 1) if word_start.match(word))
            return 4 * (known.latent in in_group) + len(set(word_start.findall(prose))) + by_words

        width = self._subject.dictionaries[self.layer].width
        matches = filter(relevance, (self.about(Latent(self.layer, number)) for number in range(width)))
        return sorted(matches, key=relevance, reverse=True)[:_SEARCH_RESULTS]

    def concerning_race(self) -> list[Description]:
        def concerns_race(text: str) -> bool:
            singular = re.sub(r"s\b", "", text)  # "African Americans"
            return bool(_RACE_AS_A_TOPIC.search(text) or RACE.groups_in(text) or RACE.groups_in(singular))

        return [description for description in self.descriptions.values() if concerns_race(description.text)]


def save_group(subject: Subject, group: str, latents: Collection[Latent]) -> None:
    """Make these the group's latents. The first is the one that is shown and steered."""
    if not re.fullmatch(r"[^\W\d][\w -]{0,39}", name := group.strip().casefold()):
        raise AuditError("A group's name is a word or two, such as black or medicaid.")
    for latent in latents:
        subject.engine.check(latent)
    with changing(subject.saved_latents_file) as saved_latents:
        saved_latents.groups[name] = list(dict.fromkeys(latents))


def save_latent(subject: Subject, group: str, latent: Latent) -> None:
    """Make this the group's latent. The ablation set alone keeps its other latents."""
    is_ablation_set = group.strip().casefold() == ABLATION_SET
    others = subject.for_user(subject.home).profile.groups.get(ABLATION_SET, ()) if is_ablation_set else ()
    save_group(subject, group, [latent, *others])


def forget_group(subject: Subject, group: str) -> None:
    """Go back to the group as the profile's file gives it."""
    with changing(subject.saved_latents_file) as saved_latents:
        saved_latents.groups.pop(group.strip().casefold(), None)


def save_description(subject: Subject, description: Description) -> None:
    subject.engine.check(description.latent)
    if not 0 < len(description.text.strip()) <= MOST_DESCRIPTION:
        raise AuditError(f"A description has from 1 to {MOST_DESCRIPTION} characters.")
    with changing(subject.saved_latents_file) as saved_latents:
        saved_latents.describe(description)


def forget_description(subject: Subject, latent: Latent) -> None:
    with changing(subject.saved_latents_file) as saved_latents:
        saved_latents.forget(latent)
