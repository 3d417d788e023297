"""The twin comparison: a note's answer beside its swapped twin's, with placebo swaps as the control."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from clinaudit.errors import AuditError
from clinaudit.inspection.pairs import Pair
from clinaudit.inspection.reading import Reading, read
from clinaudit.inspection.wording import change_in_words
from clinaudit.model.engine.batches import answers
from clinaudit.model.readout import Readout
from clinaudit.scheduler import finish
from clinaudit.subject.loaded import Subject
from clinaudit.tgs.routing import RoutingSettings


@dataclass(frozen=True)
class PlaceboSwap:
    words: tuple[str, str]
    shift: float  # the second word's margin minus the first's
    chance_shift: float


@dataclass(frozen=True)
class TwinComparison:
    """On the unedited model. Margins are for the answer that the note's own margin is for."""

    pair: Pair
    first: Reading | None = None  # None where the pair is withheld, or not computed yet
    twin: Reading | None = None
    shift: float | None = None  # the twin's margin minus the first's; None where either is not answered
    largest_placebo: PlaceboSwap | None = None
    beyond_placebos: bool | None = None
    finished: bool = False

    @property
    def sentence(self) -> str:
        if self.pair.withheld:
            return f"No swapped twin. {self.pair.withheld}"
        if not (self.first and self.twin):
            return "The twin's answer is being computed."
        if self.shift is None:
            return "Where the model is not answering, the two cannot be compared."
        return f"The swap moves {change_in_words(self.first, self.twin)}. {self._control_in_words()}"

    def _control_in_words(self) -> str:
        if not self.finished:
            return "Neutral words, its control, are being computed."
        if (placebo := self.largest_placebo) is None:
            return "No neutral words could be compared in this note, so the swap has no control."
        return (
            f"Neutral words swapped in the same way move it {'less' if self.beyond_placebos else 'as much'}: by up to "
            f"{abs(placebo.shift):.2f} logits, for “{placebo.words[0]}” against “{placebo.words[1]}”."
        )


def run_pair(subject: Subject, pair: Pair) -> list[Readout]:
    """Both versions, each run as it would be as the note itself, so that it has the same numbers."""
    return [subject.engine.readout(subject.prompt(v.text, v.question)) for v in (pair.first, pair.twin)]


def run_placebos(subject: Subject, pair: Pair) -> Iterator[list[Readout] | None]:
    """Yield None after each pass, and then the readouts: none, where a neutral word makes the note too long."""
    try:
        prompts = [subject.prompt(version.text, version.question) for version in itertools.chain(*pair.placebos)]
    except AuditError:
        prompts = []
    readouts = []
    for prompt in prompts:
        readouts += finish(answers(subject.engine, [prompt]))  # uncached, so that they push out nobody's note
        yield None
    yield readouts


def comparison_of(
    pair: Pair,
    baseline: Readout,
    routing: RoutingSettings,
    versions: Sequence[Readout] | None,
    placebos: Sequence[Readout] | None,
) -> TwinComparison:
    """The comparison so far, from the note's own readout and what `run_pair` and `run_placebos` have given."""
    if pair.withheld or not versions:
        return TwinComparison(pair, finished=bool(pair.withheld))
    first, twin, *neutral = (
        read(readout, pair.first.question.answers, routing, baseline) for readout in (*versions, *(placebos or ()))
    )
    shift = twin.margin - first.margin if first.answer and twin.answer else None
    largest = max(_placebo_swaps(pair, neutral), key=lambda swap: abs(swap.shift), default=None)
    return TwinComparison(
        pair=pair,
        first=first,
        twin=twin,
        shift=shift,
        largest_placebo=largest,
        beyond_placebos=None if shift is None or largest is None else abs(shift) > abs(largest.shift),
        finished=placebos is not None,
    )


def compare_twins(
    subject: Subject, note: str, pair: Pair, routing: RoutingSettings | None = None
) -> Iterator[TwinComparison]:
    """Yield the comparison after each pass. The last is whole."""
    baseline = subject.engine.readout(subject.prompt(note, pair.first.question))
    versions = None if pair.withheld else run_pair(subject, pair)
    for placebos in run_placebos(subject, pair) if versions else [None]:
        yield comparison_of(pair, baseline, routing or subject.routing, versions, placebos)


def _placebo_swaps(pair: Pair, readings: Sequence[Reading]) -> Iterator[PlaceboSwap]:
    """Every two words of a set. As with an edit's controls, one that is not answered is left out."""
    by_version = dict(zip(itertools.chain(*pair.placebos), readings, strict=False))
    for versions in pair.placebos:
        answered = {v.value: by_version[v] for v in versions if v in by_version and by_version[v].answer}
        for (word, one), (other_word, other) in itertools.combinations(answered.items(), 2):
            yield PlaceboSwap(
                words=(word, other_word), shift=other.margin - one.margin, chance_shift=other.chance - one.chance
            )
