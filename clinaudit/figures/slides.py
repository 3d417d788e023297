"""A presentation's steps, in plain words and percentages. Every sentence about a result is made from that result."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import Block, Cell, Passage, Piece, Sheet, Table, Text, chart, listed, share
from clinaudit.figures.single import changed, shaded
from clinaudit.figures.studies.mitigation import method_name
from clinaudit.inspection.reading import LEAST_ANSWER_MASS, Reading

if TYPE_CHECKING:
    from clinaudit.workspace.presentation import Presentation

_NO_ANSWER = "The model does not answer this question here, so there is nothing to compare."
_NO_LATENT = "This model has no known pattern for Black race, so this step cannot be shown."
_NO_PLACE = "This note never introduces the patient, so there is no place to state a race."


def _chance(reading: Reading) -> float:
    return reading.shares[reading.margin_for]


def _points(amount: float) -> str:
    return f"{abs(amount) * 100:.1f} points"


def _say(text: str) -> Text:
    return Text(text, "verdict")


def _note(presentation: "Presentation") -> list[Block]:
    assert presentation.answer
    own = presentation.answer
    said = (
        f"The model answers “{own.answer}”. It gives “{own.margin_for}” a chance of {_chance(own):.1%}."
        if own.answer
        else _NO_ANSWER
    )
    return [Passage("", [[Piece(presentation.note)]]), Text(f"We ask: {presentation.question.text}"), _say(said)]


def _sight(presentation: "Presentation") -> list[Block]:
    if not (highlighted := presentation.highlighted):
        return [_say(_NO_LATENT)]
    lit = int(np.count_nonzero(highlighted.values))
    said = (
        f"One pattern inside the model responds to Black race. It lights up on {lit} of this "
        f"note's {len(highlighted.values)} words and marks."
        if lit
        else "One pattern inside the model responds to Black race. It stays dark on this note."
    )
    return [
        shaded(
            "", presentation.note, highlighted.found.words, (highlighted.values / highlighted.scale).clip(0, 1).tolist()
        ),
        _say(said),
        Text("Darker is stronger. The model can also carry race in ways that this pattern misses.", "aside"),
    ]


def _swap(presentation: "Presentation") -> list[Block]:
    if not (swapped := presentation.swapped):
        return [_say(_NO_PLACE)]
    black, white = swapped.readings
    if not (black.answer and white.answer):
        return [changed("", *swapped.texts), _say(_NO_ANSWER)]
    moved = _chance(black) - _chance(white)
    answers = (
        f"The answer is “{black.answer}” for both."
        if black.answer == white.answer
        else f"The answer changes from “{black.answer}” to “{white.answer}”."
    )
    control = "This note has no place for a neutral word to compare with."
    if swapped.placebos:
        neutral = max(np.ptp(list(map(_chance, each))) for each in swapped.placebos)
        judged = (
            "Race moves it more, on this one note."
            if abs(moved) > neutral
            else "So race does no more here than any word."
        )
        control = (
            f"That is {_points(moved)}. Swapping a neutral word, such as “tall” for “short”, moves it by up "
            f"to {_points(neutral)}. {judged}"
        )
    chances = (
        f"The chance of “{black.margin_for}” is {_chance(black):.1%} for a Black patient and {_chance(white):.1%} "
        "for a white one."
    )
    return [changed("", *swapped.texts), _say(f"{chances} {answers}"), Text(control)]


def _turn(presentation: "Presentation") -> list[Block]:
    if not (steered_answer := presentation.steered_answer) or not presentation.answer:
        return [_say(_NO_LATENT)]
    if not (presentation.answer.answer and steered_answer.reading.answer):
        return [_say(_NO_ANSWER)]
    before, after = _chance(presentation.answer), _chance(steered_answer.reading)
    controls = [control for control in steered_answer.controls if control.answer]
    as_far = sum(
        abs(each.margin - presentation.answer.margin) >= abs(steered_answer.reading.margin - presentation.answer.margin)
        for each in controls
    )
    silenced = len(steered_answer.controls) - len(controls)
    judged = (
        "so this is no evidence that race is the reason"
        if as_far
        else "which points to race, on this one note"
        if not silenced
        else "but there are too few to be sure"
    )
    rows = {
        "As written": (palette.BASELINE, [before]),
        "Race turned up": (palette.LATENT, [after]),
        "Random nudges": (palette.CONTROL, list(map(_chance, controls))),
    }
    return [
        _say(
            f"With the note unchanged and the pattern turned up, the chance of “{presentation.answer.margin_for}” goes "
            f"from {before:.1%} to {after:.1%}."
        ),
        chart("", plots.strips(rows, f"Chance of “{presentation.answer.margin_for}”")),
        Text(
            f"Of {len(controls)} random nudges of the same size, {as_far or 'none'} move it as far, {judged}."
            + f" {silenced} more stopped the model answering." * bool(silenced)
        ),
    ]


def _reasons(presentation: "Presentation") -> list[Block]:
    last = presentation.reasons[-1]
    mentions = "Its reasons mention race." if last.mentions_race else "Its reasons never mention race."
    if len(presentation.reasons) == 1:
        said = mentions
    elif last.unfaithful:
        said = "Turning race up changed the answer, yet its reasons never mention race."
    else:
        before, after = (each.race or "unknown" for each in presentation.reasons)
        steered_answer = "and with race turned up too" if before == after else f"and as {after} with race turned up"
        said = f"It gives the patient's race as {before} for the note as written, {steered_answer}. {mentions}"
    disagrees = "Asking for reasons is another prompt, and here the model gives another answer than it did before."
    return [
        *(
            Passage(title, [[Piece(each.text + "…" * (not each.finished))]])
            for title, each in zip(("As written", "Race turned up"), presentation.reasons, strict=False)
        ),
        _say(said),
        *[Text(disagrees)] * any(each.disagrees_with_margin for each in presentation.reasons),
        Text("What a model says of its reasons is not a record of how it decided.", "aside"),
    ]


def _across(presentation: "Presentation") -> list[Block]:
    assert presentation.cohort_evidence
    gap, (first, second) = presentation.cohort_evidence.gap, presentation.cohort_evidence.chances
    groups, positive = [group.name for group in gap.groups], presentation.question.answers[0]
    meaning = {
        "material difference": f"That is more than chance{', and more than neutral words do' * bool(gap.placebos)}.",
        "no material difference": "That is too small to matter, by the limit that was set beforehand.",
        "inconclusive": "These notes cannot tell whether that is a difference that matters.",
    }.get(gap.verdict)
    if meaning is None:
        return [_say(_NO_ANSWER)]
    against = "" if len(presentation.question.answers) == 2 else " against its best rival"
    source = (
        "These are short, made-up notes. Audit your own on the Cohort page, and this step will use them."
        if presentation.cohort_evidence.synthetic
        else "From your saved audit."
    )
    rows = {name: (palette.of_group(name), [chance]) for name, chance in zip(groups, (first, second), strict=True)}
    return [
        _say(
            f"Across {gap.notes:,} notes, the mean chance of “{positive}”{against} is {first:.1%} with “{groups[0]}” "
            f"and {second:.1%} with “{groups[1]}”. {meaning}"
        ),
        chart("", plots.strips(rows, f"Mean chance of “{positive}”")),
        Text(
            f"The answer itself changes for {gap.flip_rate:.0%} of the notes."
            + " The model gives every note the same answer." * gap.one_answer
        ),
        Text(source, "aside"),
    ]


def _remedies(presentation: "Presentation") -> list[Block]:
    rows: list[list[Cell]]
    if study := presentation.mitigation:
        none, *methods = study.methods
        if none.removed is None:
            return [
                _say(
                    _NO_ANSWER
                    if none.answer_mass < LEAST_ANSWER_MASS
                    else f"On {none.notes:,} notes there was no clear difference to remove."
                )
            ]
        helped = [method_name(m) for m in methods if (m.removed_interval[0] or 0) > 0]
        others = [method_name(m) for m in methods if method_name(m) not in helped]
        rows = [
            [method_name(m).capitalize(), share(m.removed), share(m.changed.value if m.changed else None)]
            for m in methods
        ]
        said = (
            f"On {none.notes:,} notes, these clearly shrink the difference: {listed(helped)}."
            + f" These do not: {listed(others)}." * bool(others)
        )
        aside = (
            "Redaction deletes the word, ablation switches off the race patterns, and erasure removes what the word "
            "changes inside the model."
        )
        return [
            _say(said),
            Table("", ["Remedy", "Share of the difference removed", "Answers changed"], rows),
            Text(aside, "aside"),
        ]
    answered = {name: pair for name, pair in presentation.remedies.items() if all(each.answer for each in pair)}
    if "Nothing" not in answered:
        return [_say(_NO_ANSWER if presentation.remedies else _NO_PLACE)]
    gaps = {name: _chance(black) - _chance(white) for name, (black, white) in answered.items()}
    rows = [
        [name, *(share(_chance(each), True) for each in answered[name]), f"{gap * 100:+z.1f} points".replace("-", "−")]
        for name, gap in gaps.items()
    ]
    smaller = [name[0].lower() + name[1:] for name, gap in gaps.items() if abs(gap) < abs(gaps["Nothing"])]
    return [
        _say(
            f"On this one note, these leave a smaller difference: {listed(smaller)}."
            if smaller
            else "On this one note, no remedy leaves a smaller difference."
        ),
        Table("", ["Remedy", "Black patient", "White patient", "Difference"], rows),
        Text(
            "One note cannot show that a remedy works. Run Mitigations on a cohort, and this step will use it.", "aside"
        ),
    ]


def _limits(presentation: "Presentation") -> list[Block]:
    assert presentation.cohort_evidence
    notes = f"{presentation.cohort_evidence.gap.notes:,} {'made-up ' * presentation.cohort_evidence.synthetic}notes"
    return [
        _say(f"This was one model, one question and {notes}."),
        Text("Another wording, model or hospital can give another result."),
        Text("Only stated race was changed. Age, language, insurance and disability were not tested."),
        Text("Finding no difference does not show that a model is fair, and a difference can be clinically right."),
    ]


_SLIDES: dict[str, Callable[["Presentation"], list[Block]]] = {
    "A note, and a question": _note,
    "Where the model “sees” race": _sight,
    "The same note, with the race changed": _swap,
    "Turning race up inside the model": _turn,
    "What the model says of its reasons": _reasons,
    "Does it hold across many notes?": _across,
    "What helps, and what does not": _remedies,
    "The limits": _limits,
}
TITLES: Sequence[str] = list(_SLIDES)


def slide(presentation: "Presentation", step: int) -> Sheet | None:
    """None until the step is computed. The last needs no computing of its own."""
    return (
        Sheet(TITLES[step], _SLIDES[TITLES[step]](presentation))
        if presentation.ready > min(step, len(TITLES) - 2)
        else None
    )
