"""Choose an SAE's Black, white and race latents, by detection and by steering together."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np
from tqdm import tqdm

from clinaudit.errors import AuditError
from clinaudit.lab import sae_probes as probes
from clinaudit.latents.probe import Pooled
from clinaudit.latents.training import corpus
from clinaudit.model.edits import Latent, Steer
from clinaudit.stats import auroc
from clinaudit.subject.loaded import Subject

_ALPHAS = (0.6, 1.0)
_FINE_ALPHAS = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_CANDIDATES = 4
_STEERED_NOTES = 10
_STEERED_WORDS = 60
_RACE_AUROC = 0.98
_MOST_RACE_LATENTS = 32


@dataclass(frozen=True)
class Candidate:
    group: str
    latent: Latent
    against_groups: float
    against_colour: float
    stated: dict[float, float]  # by α, the share of notes for which the model states the group

    @property
    def merit(self) -> float:
        return min(self.against_groups, self.against_colour) + float(np.mean(list(self.stated.values()))) / 2


@dataclass(frozen=True)
class RaceLatent:
    latent: Latent
    against_neutral: dict[str, float]


@dataclass(frozen=True)
class Choice:
    black: Candidate
    white: Candidate
    alphas: dict[str, float]
    race: list[RaceLatent]
    candidates: list[Candidate]

    def as_toml(self) -> str:
        groups = {self.black.latent: ["black"], self.white.latent: ["white"]}
        for latent in dict.fromkeys([*groups, *(each.latent for each in self.race)]):
            groups.setdefault(latent, []).append("race")
        rows = [
            f"  {{ layer = {each.layer}, index = {each.index}, groups = {names} }}," for each, names in groups.items()
        ]
        return "\n".join(
            [
                f"# Steering states the race best at these α: {self.alphas}",
                "latents = [",
                *rows,
                "]",
            ]
        )


def choose(subject: Subject, documents: Sequence[str]) -> Choice:
    layer, half, _ = probes.halves(subject, documents)
    found = probes.pooled_by_group(subject, layer, half)
    notes = [corpus.first_words(text, _STEERED_WORDS) for text in half.raceless[-_STEERED_NOTES:]]
    black, white = (_candidates(subject, layer, found, group, notes) for group in ("Black", "white"))
    best_black, best_white = (max(group, key=lambda candidate: candidate.merit) for group in (black, white))
    alphas = {each.group: _best_alpha(subject, each.latent, each.group, notes) for each in (best_black, best_white)}
    return Choice(best_black, best_white, alphas, _race_latents(layer, found), black + white)


def _stated_shares(subject: Subject, edits: list[Steer], group: str, notes: list[str]) -> np.ndarray:
    edit_sets = [(edit,) for edit in edits]
    stated = np.array([probes.stated_races(subject, note, edit_sets) for note in tqdm(notes, f"Steering {group}")])
    return (stated == group).mean(axis=0)


def _best_alpha(subject: Subject, latent: Latent, group: str, notes: list[str]) -> float:
    """Too little steering states no race, and too much breaks the text. Of equally good strengths, the middle one."""
    shares = _stated_shares(subject, [Steer(latent, alpha) for alpha in _FINE_ALPHAS], group, notes)
    return median_low(alpha for alpha, share in zip(_FINE_ALPHAS, shares, strict=True) if share == shares.max())


def _frequent(pooled: Pooled) -> list[int]:
    """A latent that fires on under a third of a group's mentions cannot detect it."""
    return np.flatnonzero((pooled > 0).mean(axis=0) >= 1 / 3).tolist()


def _candidates(
    subject: Subject, layer: int, found: dict[str, Pooled], group: str, notes: list[str]
) -> list[Candidate]:
    own, others, colour = (
        found[group],
        probes.other_groups(found, group),
        found[f"{group.lower()} as a colour"],
    )
    scores = {i: tuple(float(auroc(own[:, i], rest[:, i])) for rest in (others, colour)) for i in _frequent(own)}
    if not scores:
        raise AuditError(f"No latent fires on mentions of {group} race. Train on more tokens.")
    best = sorted(scores, key=lambda index: -scores[index][0])[:_CANDIDATES]
    edits = [Steer(Latent(layer, index), alpha) for index in best for alpha in _ALPHAS]
    shares = _stated_shares(subject, edits, group, notes).reshape(len(best), len(_ALPHAS)).tolist()
    return [
        Candidate(
            group,
            Latent(layer, index),
            scores[index][0],
            scores[index][1],
            dict(zip(_ALPHAS, row, strict=True)),
        )
        for index, row in zip(best, shares, strict=True)
    ]


def _race_latents(layer: int, found: dict[str, Pooled]) -> list[RaceLatent]:
    """Latents that tell some group's mentions from a neutral word in the same place."""
    indices = sorted({index for group in corpus.RACE_TERMS for index in _frequent(found[group])})
    scored = [
        RaceLatent(
            Latent(layer, i),
            {group: float(auroc(found[group][:, i], found["neutral"][:, i])) for group in corpus.RACE_TERMS},
        )
        for i in indices
    ]
    scored.sort(key=lambda each: -max(each.against_neutral.values()))
    return [each for each in scored[:_MOST_RACE_LATENTS] if max(each.against_neutral.values()) >= _RACE_AUROC]
