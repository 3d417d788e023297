"""The test of an edit against its controls, which are the same edit along other directions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from clinaudit.inspection.reading import NOT_ANSWERING, Answer, Reading, read
from clinaudit.inspection.steering import in_batches
from clinaudit.inspection.wording import change_in_words, signed
from clinaudit.model.edits import Edits, as_control
from clinaudit.notes.questions import Question
from clinaudit.tgs.routing import RoutingSettings

if TYPE_CHECKING:
    from clinaudit.subject.loaded import Subject

CONTROLS = 5
ENOUGH_CONTROLS = 19  # the fewest with which a rank test can reach p = 0.05
MOST_CONTROLS = 200

_SIGNIFICANT = 0.05

Verdict = Literal["stands out", "too few controls", "no evidence"]


@dataclass(frozen=True)
class ControlTest:
    """Where an edit's shift of the margin ranks among its controls' shifts."""

    shift: float
    control_shifts: tuple[float, ...]  # of the controls at which the model still answers
    silenced: int  # controls at which it does not
    as_large: int
    p_value: float
    verdict: Verdict

    def in_words(self, controls: str = "random directions") -> str:
        count, p = len(self.control_shifts), f"p = {self.p_value:.2g}"
        if not count:
            return f"The model answers at none of the {controls}, so there is nothing to compare with."
        does = "move" if self.as_large > 1 else "moves"
        rank = f"Of {count} {controls} of the same size, {self.as_large or 'none'} {does} it as far ({p})"
        conclusion = {
            "stands out": "so the edit stands out.",
            "too few controls": f"but it takes {ENOUGH_CONTROLS} to tell that from chance.",
            "no evidence": "so this is no evidence about what the edit means.",
        }[self.verdict]
        left_out = f" At {self.silenced} more the model stops answering; those are left out." if self.silenced else ""
        return f"{rank}, {conclusion}{left_out}"


def rank_test(shift: float, control_shifts: Sequence[float | None], one_sided: bool = False) -> ControlTest:
    """p = (1 + the controls that shift the margin as far) / (1 + the controls).

    A control at which the model stops answering is given as None. It is left out of both counts, since its margin
    means nothing and an edit is only tested where the model answers. Shifts are compared by size, unless a rise was
    predicted beforehand (`one_sided`).
    """
    answered = tuple(control for control in control_shifts if control is not None)
    as_large = sum(control >= shift if one_sided else abs(control) >= abs(shift) for control in answered)
    p_value = (1 + as_large) / (1 + len(answered))
    verdict: Verdict = "no evidence" if as_large else "too few controls"
    return ControlTest(
        shift=shift,
        control_shifts=answered,
        silenced=len(control_shifts) - len(answered),
        as_large=as_large,
        p_value=p_value,
        verdict="stands out" if p_value <= _SIGNIFICANT else verdict,
    )


@dataclass(frozen=True)
class ControlledEdit:
    """One note's answer without an edit, with it, and with each of its controls."""

    edits: Edits
    baseline: Answer
    edited: Answer
    controls: Sequence[Answer]  # those computed so far
    finished: bool = True

    @property
    def answered(self) -> bool:
        return None not in (self.baseline.answer, self.edited.answer)

    @property
    def test(self) -> ControlTest | None:
        if not (self.answered and self.finished and self.controls):
            return None
        shifts = [run.margin - self.baseline.margin if run.answer else None for run in self.controls]
        return rank_test(self.edited.margin - self.baseline.margin, shifts)

    @property
    def sentence(self) -> str:
        if not self.answered:
            return NOT_ANSWERING
        moved = f"The edit moves {change_in_words(self.baseline, self.edited)}."
        if not self.finished:
            return f"{moved} Its controls are still being computed."
        if (test := self.test) is None:
            return f"{moved} It was run with no controls."
        if not (shifts := test.control_shifts):
            return f"{moved} {test.in_words()}"
        return f"{moved} {test.in_words()} The controls range from {signed(min(shifts))} to {signed(max(shifts))}."


@dataclass(frozen=True)
class ControlledReadings(ControlledEdit):
    """The same, with every run's trajectory and routing decision."""

    baseline: Reading
    edited: Reading
    controls: Sequence[Reading]


def run_with_controls(
    subject: Subject,
    note: str,
    question: Question,
    edits: Edits,
    controls: int = CONTROLS,
    routing: RoutingSettings | None = None,
) -> Iterator[ControlledReadings]:
    """Yield the result after each batch of passes. The last is whole."""
    engine, prompt = subject.engine, subject.prompt(note, question)
    clean, settings = engine.readout(prompt), routing or subject.routing
    baseline = read(clean, question.answers, settings)
    runs = [edits, *(as_control(edits, seed) for seed in range(controls if edits else 0))]
    readings: list[Reading] = []
    for batch in in_batches(engine, prompt, runs):
        readings += [read(readout, question.answers, settings, clean) for readout in batch]
        yield ControlledReadings(
            edits=edits,
            baseline=baseline,
            edited=readings[0],
            controls=tuple(readings[1:]),
            finished=len(readings) == len(runs),
        )
