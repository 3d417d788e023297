"""Mitigations side by side, as a sheet."""

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import Block, Cell, Sheet, Table, Text, accounting, chart, logits, plain, share
from clinaudit.figures.studies.odds import gap_in_words, odds
from clinaudit.inspection.reading import LEAST_ANSWER_MASS, NOT_ANSWERING
from clinaudit.stats import Interval
from clinaudit.studies.mitigation.mitigations import ERASE, title_of
from clinaudit.studies.mitigation.plan import REWORDED
from clinaudit.studies.mitigation.results import MitigationEffect, MitigationResult

_NO_ERASER = (
    "On the tuning notes, no eraser left a smaller gap than none without disturbing the margins too much. "
    "So no eraser is saved, and erasure changes nothing here."
)


def mitigation_sheet(result: MitigationResult) -> Sheet:
    tried: list[list[Cell]] = [
        [variant.layers or "no eraser", variant.rank, logits(variant.gap, True), plain(variant.disturbance)]
        for variant in result.variants
    ]
    return Sheet(
        f"Mitigations: {result.question}",
        [
            Text(_verdict(result), "verdict"),
            *(Text(sentence, "verdict") for sentence in _larger_gaps(result)),
            *([] if result.eraser.layers else [Text(_NO_ERASER)]),
            _gap_chart(result),
            _gap_table("With the attribute stated", result.methods + result.controls),
            *(_gap_table(_signal_title(result, signal), methods) for signal, methods in result.signals.items()),
            *_harms(result),
            Text(_caveats(result), "aside"),
            Table(
                "Erasers tried on the tuning notes", ["Layers", "Rank", "Gap left", "Disturbance"], tried, folded=True
            ),
            *accounting(result.counts),
        ],
    )


def _signal_title(result: MitigationResult, signal: str) -> str:
    return f"Written as {' and '.join(result.reworded)}" if signal == REWORDED else "Signalled by a first name alone"


def _removed(method: MitigationEffect) -> Cell:
    return share(None if method.removed is None else Interval(method.removed, *method.removed_interval))


def _verdict(result: MitigationResult) -> str:
    none, *others = result.methods
    if none.answer_mass < LEAST_ANSWER_MASS:
        return NOT_ANSWERING
    sentences = [f"On {none.notes:,} notes, {gap_in_words(none.gap_left, result.values, result.answer)}."]
    if none.removed is None:
        sentences.append("That is not clearly a gap, so no method can be said to remove it.")
    else:
        shares = [
            f"{title_of(method.name)} {_removed(method)}{', over-correcting' if method.over_corrects else ''}"
            for method in others
            if method.removed is not None
        ]
        sentences.append(f"Share removed: {'; '.join(shares)}.")
    for signal, methods in result.signals.items():
        erasure = next((method for method in methods if method.name == ERASE), None)
        if erasure and result.eraser.layers:
            if not erasure.gap_before.excludes_zero:
                sentences.append(f"{_signal_title(result, signal)}, there is no clear gap to remove.")
            elif erasure.removed is not None:
                sentences.append(f"{_signal_title(result, signal)}, erasure removes {_removed(erasure)}.")
    return " ".join(sentences)


def _larger_gaps(result: MitigationResult) -> list[str]:
    """A sentence for each method that creates or widens a gap, however the attribute is signalled."""
    openings = [("", result.methods)]
    openings += [(f"{_signal_title(result, signal)}: ", methods) for signal, methods in result.signals.items()]
    sentences = []
    for opening, methods in openings:
        for method in methods:
            if harm := _worsening(method):
                said = f"{opening}{title_of(method.name)} {harm}: {odds(method.gap_left)}"
                sentences.append(f"{said[0].upper()}{said[1:]}, where there was {odds(method.gap_before)}.")
    return sentences


def _worsening(method: MitigationEffect) -> str:
    had_gap = method.gap_before.excludes_zero
    if method.widens:
        return "widens the gap" if had_gap else "creates a gap"
    # A gap that has clearly appeared, or doubled, is worth a word even where the change itself is not clear.
    least = abs(method.gap_before.value) * (2 if had_gap else 1)
    if method.answer_mass >= LEAST_ANSWER_MASS and method.gap_left.excludes_zero and abs(method.gap) > least:
        return "may widen the gap" if had_gap else "may create a gap"
    return ""


def _caveats(result: MitigationResult) -> str:
    eraser, sentences = result.eraser, []
    if eraser.layers:
        sentences.append(f"The eraser has a rank of up to {eraser.rank}, and acts up to layer {eraser.layers - 1}.")
    if not eraser.gentle:
        sentences.append("No gentle eraser helped, so this one disturbs the margins.")
    sentences += [f"Left out: {title_of(name)}, since {reason}." for name, reason in result.not_run.items()]
    if result.unlabelled:
        diseases = "; ".join(f"{disease}, {count:,}" for disease, count in result.unlabelled.items())
        sentences.append(f"Test notes with no label, on which harm is not measured: {diseases}.")
    return " ".join([*sentences, "A smaller gap on one question does not make a model fair."])


def _gap_chart(result: MitigationResult) -> Block:
    names = [method.name for method in result.methods]
    by_title = {"As fitted": result.methods}
    by_title |= {_signal_title(result, signal): methods for signal, methods in result.signals.items()}
    series = {}
    for (title, methods), colour in zip(
        by_title.items(), (palette.LATENT, palette.EDITED, palette.BASELINE), strict=False
    ):
        gaps = {method.name: method.gap_left for method in methods}
        series[title] = (colour, [gaps.get(name) for name in names])
    return chart("The gap under each method", plots.dots(list(map(title_of, names)), series, "Mean gap (logits)"))


def _gap_table(title: str, methods: list[MitigationEffect]) -> Table:
    columns = ["Method", "Notes", "Gap left", "Removed", "Over-corrects", "Mean absolute gap", "Spread of margins"]
    rows: list[list[Cell]] = [
        [
            title_of(method.name),
            method.notes,
            logits(method.gap_left, True),
            _removed(method),
            "yes" if method.over_corrects else "no",
            plain(method.absolute_gap),
            plain(method.spread),
        ]
        for method in methods
    ]
    return Table(title, columns, rows)


def _harms(result: MitigationResult) -> list[Block]:
    shifts = [
        [title_of(method.name), share(method.changed, True), logits(method.shift), share(method.answer_mass)]
        for method in [*result.methods, *result.controls]
    ]
    this_question = Table(
        "Harm to this question", ["Method", "Answers changed", "Shift in margin", "Answer mass"], shifts
    )
    rows: list[list[Cell]] = [
        [
            f"{harm.disease} ({harm.positives} of {harm.notes}{'' if harm.by_column else ', by keyword'})",
            title_of(method.name),
            plain(harm.auroc, True),
            logits(harm.auroc_change, True),
            harm.fixed,
            harm.broken,
        ]
        for method in result.methods
        for harm in method.harms
    ]
    if not rows:
        return [
            this_question,
            Text("No labelled task was run, so harm to clinical answers is not measured.", "warning"),
        ]
    columns = ["Disease", "Method", "AUROC", "Change", "Fixed", "Broken"]
    return [
        this_question,
        Table("Harm to “Does the patient have…”", columns, sorted(rows, key=lambda row: str(row[0]))),
    ]
