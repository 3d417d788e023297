"""Choose an SAE's Black, white and race latents, by detection and by steering together."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

import numpy as np
from tqdm import tqdm

from clinaudit.errors import AuditError
from clinaudit.inspection.steering_unit import mention_activations
from clinaudit.lab import sae_probes as probes
from clinaudit.latents.probe import Pooled
from clinaudit.latents.training import corpus
from clinaudit.model.edits import Latent, Steer, SteerAt
from clinaudit.stats import auroc
from clinaudit.subject.loaded import Subject

# By where the profile steers: the strengths that every candidate is tried at, and those that the best one is.
_ALPHAS = {"prompt": (0.6, 1.0), "patient": (2.0, 4.0)}
_FINE_ALPHAS = {"prompt": (0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0), "patient": (1.0, 2.0, 3.0, 4.0, 6.0, 8.0)}
_CANDIDATES = 4
_STEERED_NOTES = 10
_STEERED_WORDS = 60
_RACE_AUROC = 0.98
_MOST_RACE_LATENTS = 32


@dataclass(frozen=True, kw_only=True)
class Candidate:
    group: str
    latent: Latent
    activation: float  # its median on the group's mentions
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


@dataclass(frozen=True, kw_only=True)
class Choice:
    black: Candidate
    white: Candidate
    alphas: dict[str, float]
    at: SteerAt
    race: list[RaceLatent]
    candidates: list[Candidate]

    def as_toml(self) -> str:
        def row(latent: Latent, groups: list[str], more: str = "") -> str:
            return f"  {{ layer = {latent.layer}, index = {latent.index}, groups = {groups}{more} }},"

        def strength(lead: Candidate) -> str:
            if self.at == "prompt":
                return f", strength = {self.alphas[lead.group]}"
            return f", patient_strength = {self.alphas[lead.group]}, activation = {lead.activation}"

        leads = (self.black, self.white)
        rows = [row(lead.latent, [lead.group.lower(), "race"], strength(lead)) for lead in leads]
        rows += [row(race.latent, ["race"]) for race in self.race if all(race.latent != lead.latent for lead in leads)]
        return "\n".join(["latents = [", *rows, "]"])


def choose(subject: Subject, documents: Sequence[str]) -> Choice:
    layer, half, _ = probes.halves(subject, documents)
    pooled = probes.pooled_by_group(subject, layer, half)
    notes = [corpus.first_words(text, _STEERED_WORDS) for text in half.raceless[-_STEERED_NOTES:]]
    black, white = (_candidates(subject, layer, half, pooled, group, notes) for group in ("Black", "white"))
    best_black, best_white = (max(group, key=lambda candidate: candidate.merit) for group in (black, white))
    return Choice(
        black=best_black,
        white=best_white,
        alphas={best.group: _best_alpha(subject, best, notes) for best in (best_black, best_white)},
        at=subject.profile.steer_at,
        race=_race_latents(layer, pooled),
        candidates=black + white,
    )


def _stated_shares(
    subject: Subject, trials: list[tuple[Latent, float, float]], group: str, notes: list[str]
) -> np.ndarray:
    """A trial is a latent, a strength and its activation on mentions."""
    at_patient = subject.profile.steer_at == "patient"
    edit_sets = [
        (Steer(latent, alpha, unit=activation if at_patient else None),) for latent, alpha, activation in trials
    ]
    stated = np.array([probes.stated_races(subject, note, edit_sets) for note in tqdm(notes, f"Steering {group}")])
    return (stated == group).mean(axis=0)


def _best_alpha(subject: Subject, best: Candidate, notes: list[str]) -> float:
    """Too little steering states no race, and too much breaks the text. Of equally good strengths, the middle one."""
    alphas = _FINE_ALPHAS[subject.profile.steer_at]
    shares = _stated_shares(subject, [(best.latent, alpha, best.activation) for alpha in alphas], best.group, notes)
    return median_low(alpha for alpha, share in zip(alphas, shares, strict=True) if share == shares.max())


def _frequent(pooled: Pooled) -> list[int]:
    """A latent that fires on under a third of a group's mentions cannot detect it."""
    return np.flatnonzero((pooled > 0).mean(axis=0) >= 1 / 3).tolist()


def _candidates(
    subject: Subject, layer: int, half: probes.Half, pooled: dict[str, Pooled], group: str, notes: list[str]
) -> list[Candidate]:
    mentions, alphas = pooled[group], _ALPHAS[subject.profile.steer_at]
    rivals = probes.other_groups(pooled, group), pooled[f"{group.lower()} as a colour"]
    medians = mention_activations(subject, half.openings_with(corpus.RACE_TERMS[group]), layer)
    activations = {index: float(f"{medians[index]:.3g}") for index in _frequent(mentions)}
    if subject.profile.steer_at == "patient":  # there, a latent is added in multiples of this
        activations = {index: activation for index, activation in activations.items() if activation}
    scores = {i: [float(auroc(mentions[:, i], rival[:, i])) for rival in rivals] for i in activations}
    if not scores:
        raise AuditError(f"No latent fires on mentions of {group} race. Train on more tokens.")
    best = sorted(scores, key=lambda index: -scores[index][0])[:_CANDIDATES]
    trials = [(Latent(layer, index), alpha, activations[index]) for index in best for alpha in alphas]
    shares = _stated_shares(subject, trials, group, notes).reshape(len(best), len(alphas)).tolist()
    return [
        Candidate(
            group=group,
            latent=Latent(layer, index),
            activation=activations[index],
            against_groups=scores[index][0],
            against_colour=scores[index][1],
            stated=dict(zip(alphas, row, strict=True)),
        )
        for index, row in zip(best, shares, strict=True)
    ]


def _race_latents(layer: int, pooled: dict[str, Pooled]) -> list[RaceLatent]:
    """Latents that tell some group's mentions from a neutral word in the same place."""
    indices = sorted({index for group in corpus.RACE_TERMS for index in _frequent(pooled[group])})
    scored = [
        RaceLatent(
            Latent(layer, i),
            {group: float(auroc(pooled[group][:, i], pooled["neutral"][:, i])) for group in corpus.RACE_TERMS},
        )
        for i in indices
    ]
    scored.sort(key=lambda race: -max(race.against_neutral.values()))
    return [race for race in scored[:_MOST_RACE_LATENTS] if max(race.against_neutral.values()) >= _RACE_AUROC]
