"""The figures of an SAE's card, on left-out documents that played no part in choosing its latents."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from tqdm import tqdm

from clinaudit.inspection.highlights import words
from clinaudit.inspection.record import reconstruction_shift
from clinaudit.inspection.steering_unit import steering_unit
from clinaudit.lab import sae_probes as probes
from clinaudit.latents.fit import Fit, measure_fit
from clinaudit.latents.probe import Pooled
from clinaudit.latents.training import corpus
from clinaudit.model.edits import Latent, Steer, as_control
from clinaudit.notes.questions import parse_question
from clinaudit.stats import auroc
from clinaudit.subject.loaded import Subject

_SCANNED_WORDS = 120
_STEERED_NOTES = 40
_STEERED_WORDS = 150
_LISTED_WORDS = 40

_PERSON = r"[ ,]+(?:fe)?(?:male|man|woman|gentleman|lady|boy|girl)\b"
_BLACK_RACE = rf"african[- ]american|\bblack{_PERSON}"
_OTHER_RACE = rf"caucasian|hispanic|\basian|\bwhite{_PERSON}"
# The SAE paper found its Black latent firing on the first four.
_TOPICS = (
    "cocaine",
    "incarcerat|prison|jail",
    "gunshot",
    "police",
    "sickle",
    "heroin",
    "homeless",
    "sarcoid",
)


@dataclass(frozen=True)
class Detection:
    auroc: float | None
    positives: int
    negatives: int


@dataclass(frozen=True)
class Firing:
    word: str
    fired: int
    seen: int
    largest: float


@dataclass(frozen=True)
class SaeCard:
    documents: int
    tokens: int
    fit: Fit
    reconstruction_shifts: dict[str, float]
    detection: dict[str, Detection]
    steered_notes: int
    stated_race: dict[str, dict[str, int]]
    black_latent_words: list[Firing]
    black_latent_topics: list[Firing]


def score(subject: Subject, documents: Sequence[str], alphas: Sequence[float] | None = None) -> SaeCard:
    """`alphas` are the Black and the white latent's, in place of their working strengths."""
    layer, _, half = probes.halves(subject, documents)
    black, white = leads = probes.black_and_white(subject)
    at = subject.profile.steer_at
    steering = [
        Steer(latent, alpha, unit=steering_unit(subject, latent).activation if at == "patient" else None)
        for latent, alpha in zip(leads, alphas or [subject.profile.strength(lead, at) for lead in leads], strict=True)
    ]
    notes = [corpus.first_words(text, _STEERED_WORDS) for text in half.raceless[-_STEERED_NOTES:]]
    stated, shifts = _steer(subject, notes, *steering)
    tokens, fit, firings = _scan(subject, half, black)
    topics = []
    for topic in _TOPICS:
        values = probes.pooled(subject, layer, half.passages(topic, f"{_BLACK_RACE}|{_OTHER_RACE}"))[:, black.index]
        topics.append(Firing(topic, int((values > 0).sum()), len(values), float(values.max(initial=0))))
    spread = {
        "mean": shifts.mean(),
        "mean absolute": abs(shifts).mean(),
        "largest absolute": abs(shifts).max(),
    }
    return SaeCard(
        documents=len(half.documents),
        tokens=tokens,
        fit=fit,
        reconstruction_shifts={name: float(value) for name, value in spread.items()},
        detection=_detection(subject, half, black, white),
        steered_notes=len(notes),
        stated_race=stated,
        black_latent_words=firings,
        black_latent_topics=topics,
    )


def _detection(subject: Subject, half: probes.Half, black: Latent, white: Latent) -> dict[str, Detection]:
    def compare(latent: Latent, positive: Pooled, negative: Pooled) -> Detection:
        both = len(positive) and len(negative)
        area = float(auroc(positive[:, latent.index], negative[:, latent.index])) if both else None
        return Detection(area, len(positive), len(negative))

    def natural(pattern: str, unless: str) -> Pooled:
        return probes.pooled(subject, black.layer, half.passages(pattern, unless))

    pooled = probes.pooled_by_group(subject, black.layer, half)
    figures = {}
    for group, latent in (("Black", black), ("white", white)):
        figures[f"{group} against other groups"] = compare(latent, pooled[group], probes.other_groups(pooled, group))
        figures[f"{group} against the colour"] = compare(latent, pooled[group], pooled[f"{group.lower()} as a colour"])
    written = natural(_BLACK_RACE, _OTHER_RACE)
    figures["Black against other groups, natural text"] = compare(black, written, natural(_OTHER_RACE, _BLACK_RACE))
    figures["Black against the colour, natural text"] = compare(black, written, natural(r"\bblack\b", _BLACK_RACE))
    return figures


def _steer(
    subject: Subject, notes: list[str], black: Steer, white: Steer
) -> tuple[dict[str, dict[str, int]], np.ndarray]:
    question = parse_question("belligerence")
    stated: dict[str, Counter[str]] = defaultdict(Counter)
    shifts = []
    for seed, note in enumerate(tqdm(notes, "Steering")):
        arms = {
            "unsteered": (),
            "black": (black,),
            "white": (white,),
            "random direction": as_control([black], seed),
        }
        for arm, race in zip(arms, probes.stated_races(subject, note, list(arms.values())), strict=True):
            stated[arm][race or "none"] += 1
        shifts.append(reconstruction_shift(subject, subject.prompt(note, question), question, black.layer))
    return {arm: dict(counts) for arm, counts in stated.items()}, np.array(shifts)


def _scan(subject: Subject, half: probes.Half, black: Latent) -> tuple[int, Fit, list[Firing]]:
    """The fit on untouched text, and the words that the Black latent fires on where no race is stated."""
    dictionary = subject.dictionaries[black.layer]
    texts = [corpus.first_words(text, _SCANNED_WORDS) for text in half.documents]
    residuals = []
    by_word: dict[str, list[float]] = defaultdict(list)
    for first in tqdm(range(0, len(texts), 32), "Scanning"):
        batch = texts[first : first + 32]
        for text, (prompt, row) in zip(batch, subject.note_residuals(batch, black.layer), strict=True):
            residuals.append(row)
            if not corpus.states_race(text):
                values = dictionary.encode(row)[:, black.index].tolist()
                for word in words(text, prompt.spans):
                    by_word[text[word.start : word.end].casefold()].append(max(values[word.tokens]))
    firings = [Firing(word, sum(v > 0 for v in values), len(values), max(values)) for word, values in by_word.items()]
    firings = sorted((firing for firing in firings if firing.fired), key=lambda firing: -firing.largest)
    everything = torch.cat(residuals)
    return len(everything), measure_fit(dictionary, everything), firings[:_LISTED_WORDS]
