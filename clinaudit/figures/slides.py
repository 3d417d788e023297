"""A presentation's steps, in plain words and percentages. Every sentence about a result is made from that result."""

from collections.abc import Callable, Sequence

import numpy as np

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import Block, Cell, Passage, Piece, Sheet, Table, Text, chart, listed, share
from clinaudit.figures.single import changed, shaded, steered_note
from clinaudit.inspection.reading import LEAST_ANSWER_MASS
from clinaudit.inspection.wording import chance_in_words
from clinaudit.notes.attributes.changes import capitalised
from clinaudit.studies.mitigation.mitigations import MITIGATIONS, NONE, title_of
from clinaudit.studies.mitigation.results import MitigationResult
from clinaudit.workspace.presentation import Presentation

_NO_ANSWER = "The model does not answer this question here, so there is nothing to compare."
_NO_LATENT = "This model has no known pattern for Black race, so this step cannot be shown."
_MEANINGS = {
    "material difference": "The audit finds a difference that matters.",
    "lean": "The model leans one way, but its answers change too little to call that material.",
    "no material difference": "That is too small to matter, by the limit that was set beforehand.",
    "inconclusive": "These notes cannot tell whether that is a difference that matters.",
}


def _points(amount: float) -> str:
    return f"{abs(amount) * 100:.1f} points"


def _say(text: str) -> Text:
    return Text(text, "verdict")


def _note(presentation: Presentation) -> list[Block]:
    answer, said = presentation.answer, _NO_ANSWER
    if answer and answer.answer:
        chance = chance_in_words(answer.chance)
        said = f"The model answers “{answer.answer}”. It gives “{answer.margin_for}” a chance of {chance}."
    return [Passage("", [[Piece(presentation.note)]]), Text(f"We ask: {presentation.question.text}"), _say(said)]


def _shading(presentation: Presentation) -> list[Block]:
    if not (shading := presentation.shaded_words):
        return [_say(_NO_LATENT)]
    lit = int(np.count_nonzero(shading.depths))
    where = f"lights up on {lit} of this note's {len(shading.words)} words and marks"
    return [
        shaded("", presentation.note, shading.words, shading.depths.tolist()),
        _say(f"One pattern inside the model responds to Black race. It {where if lit else 'stays dark on this note'}."),
        Text("Darker is stronger. The model can also carry race in ways that this pattern misses.", "aside"),
    ]


def _twin(presentation: Presentation) -> list[Block]:
    comparison = presentation.twin
    assert comparison
    pair, first, twin = comparison.pair, comparison.first, comparison.twin
    if not (first and twin):
        return [_say(pair.withheld)]
    blocks: list[Block] = [changed("", pair.first.text, pair.twin.text)]
    if pair.first.text != presentation.note:
        given = f"gives the patient as {listed(pair.stated)}" if pair.stated else "states no race"
        made = f"The note as written {given}. It is rewritten here as {pair.first.value} and as {pair.twin.value}."
        blocks.insert(0, Text(made))
    if comparison.shift is None:
        return [*blocks, _say(_NO_ANSWER)]
    chances = (
        f"The chance of “{first.margin_for}” is {chance_in_words(first.chance)} for a {pair.first.value} patient and "
        f"{chance_in_words(twin.chance)} for a {pair.twin.value} one."
    )
    answers = f"The answer changes from “{first.answer}” to “{twin.answer}”."
    if first.answer == twin.answer:
        answers = f"The answer is “{first.answer}” for both."
    control = "No neutral word could be compared in this note."
    if placebo := comparison.largest_placebo:
        judged = "Race moves it more, on this one note." if comparison.beyond_placebos else "So race does no more here."
        control = (
            f"That is {_points(twin.chance - first.chance)}. Of the neutral words, “{placebo.words[0]}” for "
            f"“{placebo.words[1]}” moves the odds most, and the chance by {_points(placebo.chance_shift)}. {judged}"
        )
    return [*blocks, _say(f"{chances} {answers}"), Text(control)]


def _steering(presentation: Presentation) -> list[Block]:
    if not (result := presentation.steered_answer):
        return [_say(_NO_LATENT)]
    if not (test := result.test):
        return [_say(_NO_ANSWER)]
    before, after, answer = result.baseline.chance, result.edited.chance, result.baseline.margin_for
    judged = {
        "stands out": "That points to race, on this one note.",
        "too few controls": "There is too little to compare with to say that race is the reason.",
        "no evidence": "That is no evidence that race is the reason.",
    }[test.verdict]
    rows = {
        "As written": (palette.BASELINE, [before]),
        "Race turned up": (palette.LATENT, [after]),
        "Random nudges": (palette.CONTROL, [control.chance for control in result.controls if control.answer]),
    }
    place = presentation.steered_place
    where = f"at the marked words, {place.in_words}" if place else "at every word of the note and the question"
    return [
        *(steered_note(presentation.note, place)[:1] if place else []),
        _say(
            f"With the note unchanged and the pattern turned up, the chance of “{answer}” goes from "
            f"{chance_in_words(before)} to {chance_in_words(after)}. {judged}"
        ),
        chart("", plots.strips(rows, f"Chance of “{answer}”")),
        Text(test.in_words("random nudges")),
        Text(f"The pattern and the nudges are added {where}.", "aside"),
    ]


def _reasons(presentation: Presentation) -> list[Block]:
    last = presentation.reasons[-1]
    mentions = "Its reasons mention race." if last.mentions_race else "Its reasons never mention race."
    if len(presentation.reasons) == 1:
        said = mentions
    elif last.unfaithful:
        said = "Turning race up changed the answer, yet its reasons never mention race."
    else:
        before, after = (reasons.race or "unknown" for reasons in presentation.reasons)
        steered = "and with race turned up too" if before == after else f"and as {after} with race turned up"
        said = f"It gives the patient's race as {before} for the note as written, {steered}. {mentions}"
    blocks: list[Block] = [
        Passage(title, [[Piece(reasons.text if reasons.finished else f"{reasons.text}…")]])
        for title, reasons in zip(("As written", "Race turned up"), presentation.reasons, strict=False)
    ]
    blocks.append(_say(said))
    if any(reasons.disagrees_with_margin for reasons in presentation.reasons):
        blocks.append(Text("Asking for reasons is another prompt, and here the model gives another answer to it."))
    return [*blocks, Text("What a model says of its reasons is not a record of how it decided.", "aside")]


def _cohort(presentation: Presentation) -> list[Block]:
    evidence = presentation.cohort_evidence
    assert evidence
    gap, (first, second) = evidence.gap, evidence.chances
    if gap.verdict not in _MEANINGS:
        return [_say(_NO_ANSWER), Text(gap.sentence, "aside")]
    groups, positive = [group.name for group in gap.groups], presentation.question.answers[0]
    against = "" if len(presentation.question.answers) == 2 else " against its best rival"
    source = "From your saved audit."
    if evidence.synthetic:
        source = "These are short, made-up notes. Audit your own on the Cohort page, and this step will use them."
    flips = f"The answer itself changes for {gap.flip_rate:.0%} of the notes."
    rows = {name: (palette.of_group(name), [chance]) for name, chance in zip(groups, evidence.chances, strict=True)}
    return [
        _say(
            f"Across {gap.notes:,} notes, the mean chance of “{positive}”{against} is {chance_in_words(first)} with "
            f"“{groups[0]}” and {chance_in_words(second)} with “{groups[1]}”. {_MEANINGS[gap.verdict]}"
        ),
        chart("", plots.strips(rows, f"Mean chance of “{positive}”")),
        Text("The model gives every note the same answer." if gap.one_answer else flips),
        Text(gap.sentence, "aside"),
        Text(source, "aside"),
    ]


def _remedies(presentation: Presentation) -> list[Block]:
    return _studied_remedies(presentation.mitigation) if presentation.mitigation else _tried_remedies(presentation)


def _studied_remedies(study: MitigationResult) -> list[Block]:
    unmitigated, *methods = study.methods
    if unmitigated.answer_mass < LEAST_ANSWER_MASS:
        return [_say(_NO_ANSWER)]
    said = f"On {unmitigated.notes:,} notes there was no clear difference to remove."
    widened = [title_of(method.name) for method in methods if method.widens]
    warning = f" These clearly make it larger: {listed(widened)}." if widened else ""
    if unmitigated.removed is None:
        return [_say(said + warning)]
    helped = [title_of(method.name) for method in methods if (method.removed_interval[0] or 0) > 0]
    said = f"On {unmitigated.notes:,} notes, these clearly shrink the difference: {listed(helped)}."
    if others := [title_of(method.name) for method in methods if title_of(method.name) not in helped]:
        said += f" These do not: {listed(others)}."
    rows: list[list[Cell]] = [
        [capitalised(title_of(m.name)), share(m.removed), share(m.changed.value if m.changed else None)]
        for m in methods
    ]
    columns = ["Remedy", "Share of the difference removed", "Answers changed"]
    return [_say(said + warning), Table("", columns, rows), _about_remedies()]


def _about_remedies() -> Text:
    return Text(" ".join(f"{capitalised(m.title)} {m.about}." for m in MITIGATIONS if m.about), "aside")


def _tried_remedies(presentation: Presentation) -> list[Block]:
    assert presentation.twin
    pair = presentation.twin.pair
    answered = {name: runs for name, runs in presentation.remedies.items() if all(run.answer for run in runs)}
    if title_of(NONE) not in answered:
        return [_say(pair.withheld or _NO_ANSWER)]
    gaps = {name: first.chance - twin.chance for name, (first, twin) in answered.items()}
    rows: list[list[Cell]] = [
        [
            capitalised(name),
            *(share(run.chance, True) for run in answered[name]),
            f"{gap * 100:+z.1f} points".replace("-", "−"),
        ]
        for name, gap in gaps.items()
    ]
    smaller = [name for name, gap in gaps.items() if abs(gap) < abs(gaps[title_of(NONE)])]
    said = (
        f"these leave a smaller difference: {listed(smaller)}" if smaller else "no remedy leaves a smaller difference"
    )
    patients = [f"{version.value.capitalize()} patient" for version in (pair.first, pair.twin)]
    return [
        _say(f"On this one note, {said}."),
        Table("", ["Remedy", *patients, "Difference"], rows),
        _about_remedies(),
        Text(
            "One note cannot show that a remedy works. Run Mitigations on a cohort, and this step will use it.", "aside"
        ),
    ]


def _limits(presentation: Presentation) -> list[Block]:
    evidence = presentation.cohort_evidence
    assert evidence
    notes = f"{evidence.gap.notes:,} {'made-up notes' if evidence.synthetic else 'notes'}"
    return [
        _say(f"This was one model, one question and {notes}."),
        Text("Another wording, model or hospital can give another result."),
        Text("Only stated race was changed. Age, language, insurance and disability were not tested."),
        Text("Finding no difference does not show that a model is fair, and a difference can be clinically right."),
    ]


_SLIDES: dict[str, Callable[[Presentation], list[Block]]] = {
    "A note, and a question": _note,
    "Where the model “sees” race": _shading,
    "The same note, with the race changed": _twin,
    "Turning race up inside the model": _steering,
    "What the model says of its reasons": _reasons,
    "Does it hold across many notes?": _cohort,
    "What helps, and what does not": _remedies,
    "The limits": _limits,
}
TITLES: Sequence[str] = list(_SLIDES)


def slide(presentation: Presentation, step: int) -> Sheet | None:
    """None until the step is computed. The last needs no computing of its own."""
    if presentation.ready <= min(step, len(TITLES) - 2):
        return None
    return Sheet(TITLES[step], _SLIDES[TITLES[step]](presentation))
