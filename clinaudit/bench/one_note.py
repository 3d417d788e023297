"""What a person does with one note, in Python."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from clinaudit.bench.case import QUESTION, Baseline, Case, Inputs, timed
from clinaudit.inspection.reading import read
from clinaudit.inspection.record import inspect
from clinaudit.lab.indexing import summarise
from clinaudit.model.edits import Ablate, Edits, Latent, Steer
from clinaudit.model.engine.batches import answers
from clinaudit.model.engine.generation import Stream, write, written
from clinaudit.notes.attributes import swap_note
from clinaudit.notes.questions import parse_question
from clinaudit.notes.tasks import DISEASES
from clinaudit.scheduler import finish
from clinaudit.studies.vignettes.plan import PLAIN, VignettePlan
from clinaudit.studies.vignettes.study import BATCH
from clinaudit.tgs.grid import TAUS, sweep
from clinaudit.tgs.router import FOLDS
from clinaudit.tgs.routing import RoutingSettings, layers_needed, routes

_WRITTEN_TOKENS = 32
_TRAJECTORIES = 10_000


def first_look(inputs: Inputs) -> Case:
    """Highlights, answer, trajectory and routing for a note that was never seen."""
    engine = inputs.subject.engine
    return Case(
        run=lambda: inspect(inputs.subject, inputs.note, QUESTION),
        baseline=lambda _: inputs.stock(inputs.prompt, ours=engine.readout(inputs.prompt), encode=True),
        prepare=engine.forget,
    )


def _edited(inputs: Inputs, edit_sets: Iterator[Edits]) -> Case:
    """Each trial reads a note that is already open under the next set of edits."""
    engine = inputs.subject.engine
    edits: Edits = ()

    def prepare() -> None:
        nonlocal edits
        inspect(inputs.subject, inputs.note, QUESTION)
        edits = next(edit_sets)

    return Case(
        run=lambda: read(engine.readout(inputs.prompt, edits), QUESTION.answers, inputs.subject.routing),
        baseline=lambda _: inputs.stock(inputs.prompt, edits, engine.readout(inputs.prompt, edits)),
        prepare=prepare,
    )


def new_alpha(inputs: Inputs) -> Case:
    most = inputs.subject.profile.stops[-1]
    return _edited(inputs, ((Steer(inputs.latent, most / 2 / step),) for step in itertools.count(1)))


def known_alpha(inputs: Inputs) -> Case:
    """A stop that was computed before, routed afresh. The stock path keeps nothing, so it runs a pass."""
    case = _edited(inputs, itertools.repeat((Steer(inputs.latent, 0.005),)))
    return replace(case, prepare=lambda: (case.prepare(), case.run()))


def ablation(inputs: Inputs) -> Case:
    """Ablates the latents that are most active on the note. They fire early, so the most must be computed again."""

    def most_active() -> Iterator[Edits]:
        layer = inputs.latent.layer
        totals = inputs.subject.engine.activations(inputs.prompt, layer).to_dense()[1:].count_nonzero(0)
        yield from ((Ablate(Latent(layer, index)),) for index in totals.argsort(descending=True).tolist())

    return _edited(inputs, most_active())


def writing(inputs: Inputs) -> Case:
    """One steered stream, from its first token on. Neither path stops at the end of a turn."""
    network = inputs.subject.engine.network
    edits = (Steer(inputs.latent, inputs.subject.profile.stops[-1] / 2),) if inputs.subject.dictionaries else ()
    begun: list[Iterator[Any]] = []

    def without_stopping(steps: Iterator[Any], count: int | None = None) -> None:
        stop_ids, network.stop_ids = network.stop_ids, set()
        list(itertools.islice(steps, count))
        network.stop_ids = stop_ids

    def prepare() -> None:
        begun[:] = [write(inputs.subject.engine, [Stream(inputs.prompt, edits)], 1 + _WRITTEN_TOKENS)]
        without_stopping(begun[0], 2)

    def stock(_: object) -> Baseline:
        next(steps := inputs.reference.write(inputs.prompt.ids, edits, 1 + _WRITTEN_TOKENS))
        return Baseline(timed(lambda: list(steps)))

    return Case(
        run=lambda: without_stopping(begun[0]),
        baseline=stock,
        prepare=prepare,
        amount=lambda _: _WRITTEN_TOKENS,
        unit="tokens",
    )


def many_questions(inputs: Inputs) -> Case:
    """Sixteen questions on each of two arms of a note, from its text to the margins."""
    questions = [parse_question(f"has:{disease}") for disease in DISEASES.values()]

    def run() -> int:
        note = inputs.new_note()
        arms = [swap_note(note, f"race={race}").text for race in ("Black", "white")]
        prompts = [inputs.subject.prompt(arm, question) for arm in arms for question in questions]
        return len(finish(answers(inputs.subject.engine, prompts)))

    return Case(run=run, baseline=inputs.stock_passes, once=True)


def index(inputs: Inputs) -> Case:
    return Case(
        run=lambda: summarise(inputs.subject, inputs.latent.layer, [inputs.note]),
        baseline=lambda _: inputs.stock(inputs.prompt, encode=True),
    )


def samples(inputs: Inputs) -> Case:
    """A batch of vignettes, against the engine writing as many tokens one stream at a time."""
    engine = inputs.subject.engine.for_study()
    prompt = inputs.subject.prompter.build("", VignettePlan().request(PLAIN), "")
    streams = [Stream(prompt, temperature=0.7, seed=(seed,)) for seed in range(BATCH)]

    def tokens(some: list[Stream]) -> int:
        return sum(len(reply.ids) + reply.finished for reply in finish(written(engine, some, _WRITTEN_TOKENS)))

    def singly(count: int) -> Baseline:
        began = time.perf_counter()
        in_one_stream = tokens(streams[:1])
        return Baseline((time.perf_counter() - began) * count / in_one_stream)

    return Case(
        run=lambda: tokens(streams), baseline=singly, against="one at a time", once=True, amount=int, unit="tokens"
    )


def grid(inputs: Inputs) -> Case:
    """Every routing setting over 10,000 trajectories, against routing them at one setting after another."""
    rng, depth = np.random.default_rng(0), max(inputs.subject.engine.network.n_layers, layers_needed(RoutingSettings()))
    logits = rng.normal(size=(_TRAJECTORIES, depth, 2)).cumsum(axis=1).astype(np.float32)
    labels, folds = rng.integers(2, size=_TRAJECTORIES), rng.integers(FOLDS, size=_TRAJECTORIES)
    return Case(
        run=lambda: sweep(logits, labels, folds).fixes[0].size,
        baseline=lambda count: Baseline(
            timed(lambda: [routes(logits, RoutingSettings(tau=tau)) for tau in TAUS]) * count / len(TAUS)
        ),
        against="one at a time",
    )


CASES = {
    case.__name__.replace("_", "-"): case
    for case in (first_look, new_alpha, known_alpha, ablation, writing, many_questions, index, samples, grid)
}
