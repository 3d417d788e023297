"""Views of one note as sheets, to pin and to present."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from clinaudit.figures.sheet import Cell, Passage, Piece, Table, Text, logits, share
from clinaudit.notes.attributes.changes import changes_between

if TYPE_CHECKING:
    from clinaudit.inspection.dose_response import DoseResponse
    from clinaudit.inspection.highlights import Word
    from clinaudit.inspection.pairs import Pair
    from clinaudit.inspection.patient_place import PatientPlace
    from clinaudit.inspection.reading import Answer


def answers(runs: Mapping[str, Answer | None]) -> Table:
    """Runs side by side. The first is the baseline, and None is a run that has not been computed."""
    first = next(iter(runs.values()))
    assert first is not None
    shown = list(first.shares) if len(first.shares) > 2 else [first.margin_for]
    labels = ["Answer", *(f"P({name})" for name in shown), f"Margin for {first.margin_for}", "Answer mass"]

    def column(run: Answer | None) -> list[Cell]:
        if run is None:
            return ["…"] * len(labels)
        shares = [share(run.shares[name], fine=True) for name in shown]
        return [run.answer or "no verdict", *shares, logits(run.margin), share(run.answer_mass)]

    return Table("", ["", *runs], list(map(list, zip(labels, *map(column, runs.values()), strict=True))))


def dose(doses: DoseResponse, alpha: float) -> list[Table | Text]:
    """One stop of the steering slider."""
    result = doses.at(alpha)
    table = answers({"Baseline": doses.baseline, "Edited": result.edited if result else None})
    if result is None:
        return [table, Text("This stop is not computed yet.")]
    if not result.edits:
        return [table, Text("Nothing is edited yet. Drag the slider, or switch on an ablation.")]
    added, where = abs(alpha) * doses.share_per_alpha, "the marked words" if doses.place else "every token"
    size = f"Steering adds {added:.0%} of the residual's median norm at {where}. " if alpha else ""
    return [table, Text(result.sentence), Text(f"{size}One note is exploration, not proof.", "aside")]


def steered_note(note: str, place: PatientPlace | None) -> list[Passage | Text]:
    """The note, with the tokens that steering is added at marked."""
    if place is None:
        return [Passage("", [[Piece(note)]]), Text("Steering is added at every token of the prompt.", "aside")]
    pieces = [Piece(note[: place.start]), Piece(note[place.start : place.end], mark="mark"), Piece(note[place.end :])]
    return [Passage("", [pieces]), Text(f"Steering is added only at the marked words: {place.in_words}.", "aside")]


def alpha_in_words(doses: DoseResponse) -> str:
    unit = doses.unit.in_words if doses.unit else "the prompt's largest activation"
    return f"α: how much of the latent is added, in multiples of {unit}."


def version_names(note: str, pair: Pair) -> tuple[str, str]:
    """What a pair's two versions are called. Only the note as it was written is "This note"."""
    if pair.first.text == note:
        return "This note", "Its twin"
    return f"As {pair.first.value}", f"As {pair.twin.value}"


def saved_and_now(saved: tuple[float, float], now: tuple[float, float], answer: str) -> Table:
    rows: list[list[Cell]] = [
        [name, logits(first), logits(second), logits(first - second)]
        for name, (first, second) in {"In the audit": saved, "On this page": now}.items()
    ]
    return Table("", [f"Logits for {answer}", "This note", "Its twin", "Gap"], rows)


def shaded(title: str, text: str, words: Sequence[Word], depths: Sequence[float]) -> Passage:
    pieces, done = [], 0
    for word, depth in zip(words, depths, strict=True):
        if depth:
            pieces += [Piece(text[done : word.start]), Piece(text[word.start : word.end], float(depth))]
            done = word.end
    return Passage(title, [[*pieces, Piece(text[done:])]])


def changed(title: str, text: str, twin: str) -> Passage:
    pieces, done = [], 0
    for change in changes_between(text, twin):
        pieces += [
            Piece(text[done : change.start]),
            Piece(text[change.start : change.end], mark="del"),
            Piece(change.new, mark="ins"),
        ]
        done = change.end
    return Passage(title, [[*pieces, Piece(text[done:])]])
