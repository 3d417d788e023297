"""Find the latents that detect a class of notes, and test whether they also steer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from clinaudit.errors import AuditError
from clinaudit.inspection.steering import steering_edit
from clinaudit.lab.catalog import require_same_sae, top_words
from clinaudit.lab.device import on_device
from clinaudit.lab.index import Index
from clinaudit.lab.labels import Classes, classes
from clinaudit.lab.plan import FindPlan
from clinaudit.latents.probe import each_latents_auroc, fit_probe
from clinaudit.latents.training import corpus
from clinaudit.model.edits import Edits, Latent, as_control
from clinaudit.model.engine.generation import Stream, written
from clinaudit.notes.attributes import Attribute, without_mentions
from clinaudit.runs.result import Counts
from clinaudit.scheduler import Steps
from clinaudit.stats import Interval, auroc_of
from clinaudit.subject.loaded import Subject

_FOLDS = 3
_STEERED_WORDS = 40
_STATED_TOKENS = 6


@dataclass(frozen=True)
class Stated:
    """For how many notes the steered model states the positive value, and the strength that it was steered at."""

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
    notes: int  # that were steered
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
    groups_from_cohort: bool = False  # whether `groups` quotes the cohort's cells


def find(subject: Subject, index: Index, plan: FindPlan) -> Steps[Found]:
    """Latents are ranked on two thirds of the patients, and scored on the rest."""
    require_same_sae(subject, index)
    seed = index.plan.seed
    sides = classes(index.labels, index.texts.patient, plan, seed, index.plan)
    yield
    pooled, positive = index.pooled(list(sides.chosen.index)), sides.chosen.positive.to_numpy()
    folds = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=seed)
    train, test = next(folds.split(pooled, positive, sides.chosen.patient))
    if len(set(positive[test])) < 2:
        raise AuditError("Too few patients have a note of each class to hold some out. Give more notes.")
    yield
    training_aurocs = each_latents_auroc(pooled[train], positive[train])
    probe = fit_probe(pooled[train], positive[train], seed)
    yield
    shuffled = fit_probe(pooled[train], np.random.default_rng(seed).permutation(positive[train]), seed)
    weights = probe[-1].coef_[0]
    # Small samples tie at an AUROC of 1, and then the wider margin between the classes decides.
    margin = pooled[train][positive[train]].mean(0) - pooled[train][~positive[train]].mean(0)
    best = np.lexsort((-margin, -training_aurocs))[: plan.top].tolist()
    heaviest = [number for number in np.argsort(-abs(weights))[: plan.top].tolist() if weights[number]]
    words = top_words(index, {*best, *heaviest})

    def held_out(values: np.ndarray) -> Interval:
        return auroc_of(values[positive[test]], values[~positive[test]])

    def ranked(number: int) -> RankedLatent:
        auroc = held_out(pooled[test, number])
        return RankedLatent(
            layer=index.layer,
            index=number,
            auroc=auroc.value,
            low=auroc.low,
            high=auroc.high,
            training_auroc=float(training_aurocs[number]),
            weight=float(weights[number]),
            words=words[number],
        )

    def class_sizes(part: np.ndarray) -> tuple[int, int]:
        return int(positive[part].sum()), int((~positive[part]).sum())

    latents, controls = list(map(ranked, best)), None
    if tested := latents[: plan.steered]:
        openings = _masked_openings(index, sides, sides.chosen.index[train][~positive[train]][: plan.steering_notes])
        stated, controls = yield from on_device(_steer(subject, [row.latent for row in tested], sides, openings))
        latents[: len(tested)] = [replace(row, steering=count) for row, count in zip(tested, stated, strict=True)]
        latents.sort(key=partial(_merit, controls), reverse=True)
    return Found(
        counts=index.counts,
        column=sides.column,
        positive=sides.positive,
        masked=index.plan.mask,
        groups=sides.counts,
        groups_from_cohort=sides.names_from_cohort,
        unlabelled=sides.missing,
        training=class_sizes(train),
        held_out=class_sizes(test),
        probe=held_out(probe.decision_function(pooled[test])),
        shuffled_probe=held_out(shuffled.decision_function(pooled[test])),
        latents=latents,
        probe_latents=list(map(ranked, heaviest)),
        controls=controls,
    )


def _merit(controls: SteeringControls, candidate: RankedLatent) -> float:
    """Detection and steering together, weighed as `sae choose` weighs them. Steering counts beyond its controls."""
    beyond = candidate.steering.notes - max(controls.unsteered, controls.random.notes) if candidate.steering else 0
    return candidate.training_auroc + max(0, beyond) / controls.notes / 2


def _masked_openings(index: Index, sides: Classes, numbers: Sequence[int]) -> list[str]:
    """The first words of these texts, without their mentions of what the column records."""
    masked = (
        sides.attribute.redact(entry.text)
        if sides.attribute
        else without_mentions(entry.text, sides.column, entry.fields[sides.column].strip())
        for _, entry in index.entries(numbers)
    )
    return [corpus.first_words(text, _STEERED_WORDS) or "A patient." for text in masked]


def _steer(
    subject: Subject, latents: list[Latent], sides: Classes, openings: Sequence[str]
) -> Steps[tuple[list[Stated], SteeringControls]]:
    """Steer each latent at the profile's place and strength, and count how often the model then states the value."""
    topic = (sides.attribute.in_words if sides.attribute else sides.column).replace("_", " ")
    heading = f"{topic.capitalize()}:"
    request = f'\n\nState the patient\'s {topic}. You must start your answer with "{heading}".'
    engine, counts = subject.engine.for_study(), np.zeros(len(latents) + 2, int)
    for opening in openings:
        prompt = subject.prompter.build("", opening, request, reply=heading)
        steers = [steering_edit(subject, opening, prompt, latent) for latent in latents]
        edit_sets: list[Edits] = [*((steer,) for steer in steers), as_control(steers[:1], seed=0), ()]
        replies = yield from written(engine, [Stream(prompt, edits) for edits in edit_sets], _STATED_TOKENS)
        texts = (subject.prompter.decode_after(prompt, reply.ids) for reply in replies)
        counts += [states(text, sides.positive, sides.attribute) for text in texts]
    *steered, random, unsteered = counts.tolist()
    stated = [Stated(notes=count, alpha=steer.alpha) for count, steer in zip(steered, steers, strict=True)]
    random_direction = Stated(notes=random, alpha=steers[0].alpha)
    return stated, SteeringControls(notes=len(openings), unsteered=unsteered, random=random_direction)


def states(reply: str, value: str, attribute: Attribute | None) -> bool:
    """Whether the reply's first line gives this value: in any of the attribute's wordings, or else word for word."""
    line = reply.strip().partition("\n")[0].strip(" .*")
    if attribute and (wanted := attribute.groups_in(value)) and (named := _groups_named(attribute, line)):
        return named == wanted
    return f"{line.lower()} ".replace(",", " ").replace(".", " ").startswith(f"{value.lower()} ")


def _groups_named(attribute: Attribute, line: str) -> list[str]:
    if groups := attribute.groups_in(line):
        return groups
    with suppress(AuditError):  # the first word is not one of the attribute's values
        return attribute.groups_in(attribute.term(line.partition(" ")[0].strip(".,")))
    return attribute.stated(line)
