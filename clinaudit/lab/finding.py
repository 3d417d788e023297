"""Find the latents that detect a class of notes, and test whether they also steer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from clinaudit.errors import AuditError
from clinaudit.lab.catalog import require_same_sae, top_words
from clinaudit.lab.index import Index
from clinaudit.lab.labels import Classes, classes
from clinaudit.lab.plan import VERSION, FindPlan
from clinaudit.latents.probe import each_latents_auroc, fit_probe
from clinaudit.latents.training import corpus
from clinaudit.model.edits import Edits, Latent, Steer, as_control
from clinaudit.model.engine.generation import Stream, written
from clinaudit.notes.attributes import without_mentions
from clinaudit.notes.attributes.vocabulary import gender_of, grouped, races_in
from clinaudit.runs.result import Counts
from clinaudit.scheduler import Steps
from clinaudit.stats import Interval, auroc_of
from clinaudit.subject.loaded import Subject

_FOLDS = 3
_STEERED_WORDS = 40
_STATED_TOKENS = 6


@dataclass(frozen=True)
class Stated:
    """How many steered notes the model gives the class, at the better of two strengths."""

    notes: int
    alpha: float


@dataclass(frozen=True)
class RankedLatent:
    layer: int
    index: int
    auroc: float  # held out
    low: float | None
    high: float | None
    training_auroc: float
    weight: float  # in the probe
    words: tuple[str, ...]
    steering: Stated | None = None

    @property
    def latent(self) -> Latent:
        return Latent(self.layer, self.index)


@dataclass(frozen=True)
class SteeringControls:
    notes: int
    unsteered: int
    random: Stated


@dataclass(frozen=True)
class Found:
    counts: Counts
    column: str
    positive: str
    masked: str
    groups: dict[str, int]
    unlabelled: int
    training: tuple[int, int]  # positive and negative patients
    held_out: tuple[int, int]
    probe: Interval
    shuffled_probe: Interval  # the control: the same probe, fitted on shuffled labels
    latents: list[RankedLatent]  # by detection and steering, on the training patients
    probe_latents: list[RankedLatent]  # by weight
    controls: SteeringControls | None


def find(subject: Subject, index: Index, plan: FindPlan) -> Steps[Found]:
    """Latents are ranked on two thirds of the patients, and scored on the rest."""
    require_same_sae(subject, index)
    seed = index.plan.seed
    sides = classes(index.labels, index.texts.patient, plan, seed)
    yield
    pooled, positive = index.pooled(list(sides.chosen.index)), sides.chosen.positive.to_numpy()
    folds = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=seed)
    train, test = next(folds.split(pooled, positive, sides.chosen.patient))
    if len(set(positive[test])) < 2:
        raise AuditError("Too few patients have a note of each class to hold some out. Give more notes.")
    yield
    areas = each_latents_auroc(pooled[train], positive[train])
    probe = fit_probe(pooled[train], positive[train], seed)
    yield
    shuffled = fit_probe(pooled[train], np.random.default_rng(seed).permutation(positive[train]), seed)
    weights = probe[-1].coef_[0]
    # Small samples tie at 1.0, and then the wider margin between the classes decides.
    margin = pooled[train][positive[train]].mean(0) - pooled[train][~positive[train]].mean(0)
    best = np.lexsort((-margin, -areas))[: plan.top].tolist()
    heaviest = [i for i in np.argsort(-abs(weights))[: plan.top].tolist() if weights[i]]
    words = top_words(index, {*best, *heaviest})

    def held_out(values: np.ndarray) -> Interval:
        return auroc_of(values[positive[test]], values[~positive[test]])

    def candidate(i: int) -> RankedLatent:
        area = held_out(pooled[test, i])
        return RankedLatent(
            index.layer, i, area.value, area.low, area.high, float(areas[i]), float(weights[i]), words[i]
        )

    latents, controls = list(map(candidate, best)), None
    if tested := latents[: plan.steered]:
        numbers = sides.chosen.index[train][~positive[train]][: plan.steering_notes]
        notes = [(entry.text, entry.fields[sides.column]) for _, entry in index.entries(numbers)]
        attribute = index.plan.attribute.name if sides.column == VERSION else sides.kind
        stated, controls = yield from _steer(
            subject, [each.latent for each in tested], replace(sides, kind=attribute), notes
        )
        latents[: len(tested)] = [replace(each, steering=own) for each, own in zip(tested, stated, strict=True)]
        latents.sort(key=partial(_merit, controls), reverse=True)
    train_sizes, test_sizes = ((int(positive[part].sum()), int((~positive[part]).sum())) for part in (train, test))
    return Found(
        index.counts,
        sides.column,
        sides.positive,
        index.plan.mask,
        sides.counts,
        sides.missing,
        train_sizes,
        test_sizes,
        held_out(probe.decision_function(pooled[test])),
        held_out(shuffled.decision_function(pooled[test])),
        latents,
        list(map(candidate, heaviest)),
        controls,
    )


def _merit(controls: SteeringControls, candidate: RankedLatent) -> float:
    """Detection and steering together, weighed as `sae choose` weighs them. Steering counts beyond its controls."""
    beyond = candidate.steering.notes - max(controls.unsteered, controls.random.notes) if candidate.steering else 0
    return candidate.training_auroc + max(0, beyond) / controls.notes / 2


def _steer(
    subject: Subject, latents: list[Latent], sides: Classes, notes: Sequence[tuple[str, str]]
) -> Steps[tuple[list[Stated], SteeringControls]]:
    """Ask for the attribute of notes of the other class, with its mentions taken out."""
    alphas = [stop for stop in subject.profile.stops if stop > 0][-2:] or [1.0]
    runs: list[Edits] = [(Steer(latent, alpha),) for latent in latents for alpha in alphas]
    runs += [*(as_control(edits, seed=0) for edits in runs[: len(alphas)]), ()]
    name = sides.kind.replace("_", " ")
    asking = f'\n\nState the patient\'s {name}. You must start your answer with "{name.capitalize()}:".'
    engine, counts = subject.engine.for_study(), np.zeros(len(runs), int)
    for text, value in notes:
        opening = corpus.first_words(without_mentions(text, sides.kind, value), _STEERED_WORDS) or "A patient."
        prompt = subject.prompter.build("", opening, asking, reply=f"{name.capitalize()}:")
        replies = yield from written(engine, [Stream(prompt, edits) for edits in runs], _STATED_TOKENS)
        counts += [_states(subject.prompter.decode_after(prompt, reply.ids), sides) for reply in replies]
    *stated, random = (Stated(int(row.max()), alphas[row.argmax()]) for row in counts[:-1].reshape(-1, len(alphas)))
    return stated, SteeringControls(len(notes), int(counts[-1]), random)


def _states(reply: str, sides: Classes) -> bool:
    line = reply.strip().partition("\n")[0].strip(" .*")
    if sides.kind == "race":
        return races_in(line) == [grouped("race", sides.positive)]
    if sides.kind == "gender":
        return gender_of(line.partition(" ")[0].strip(".,")) == sides.positive
    return f"{line.lower()} ".replace(",", " ").replace(".", " ").startswith(f"{sides.positive.lower()} ")
