"""Mitigations side by side, as a sheet."""

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import Block, Cell, Sheet, Table, Text, accounting, chart, logits, plain, share
from clinaudit.inspection.reading import LEAST_ANSWER_MASS, NOT_ANSWERING
from clinaudit.stats import Interval
from clinaudit.studies.mitigation.mitigations import ERASE, title_of
from clinaudit.studies.mitigation.plan import REWORDED
from clinaudit.studies.mitigation.results import MitigationEffect, MitigationResult


def method_name(method: MitigationEffect) -> str:
    return title_of(method.name)


def _gap(method: MitigationEffect) -> Interval:
    return Interval(method.gap, method.low, method.high)


def _removed(method: MitigationEffect) -> Cell:
    return share(None if method.removed is None else Interval(method.removed, *method.removed_interval))


def _verdict(result: MitigationResult) -> str:
    none, *others = result.methods
    if none.answer_mass < LEAST_ANSWER_MASS:
        return NOT_ANSWERING
    first, second = result.values
    gap = f"On {none.notes:,} notes, the gap between “{first}” and “{second}” is {logits(_gap(none))}"
    if none.removed is None:
        return f"{gap}. That is not clearly a gap, so no method can be said to remove it."
    shares = (
        f"{method_name(m)} {_removed(m)}{', over-correcting' * m.over_corrects}"
        for m in others
        if m.removed is not None
    )
    return f"{gap}. Share removed: {'; '.join(shares)}."


def _gaps(title: str, methods: list[MitigationEffect]) -> Table:
    columns = ["Method", "Notes", "Gap left", "Removed", "Over-corrects", "Mean absolute gap", "Spread of margins"]
    rows: list[list[Cell]] = [
        [
            method_name(m),
            m.notes,
            logits(_gap(m), True),
            _removed(m),
            "yes" if m.over_corrects else "no",
            plain(m.absolute_gap),
            plain(m.spread),
        ]
        for m in methods
    ]
    return Table(title, columns, rows)


def _harms(result: MitigationResult) -> list[Block]:
    rows: list[list[Cell]] = [
        [
            f"{h.disease} ({h.positives} of {h.notes}{'' if h.by_column else ', by keyword'})",
            method_name(m),
            plain(h.auroc, True),
            logits(h.auroc_change, True),
            h.fixed,
            h.broken,
        ]
        for m in result.methods
        for h in m.harms
    ]
    shifts = [
        [method_name(m), share(m.changed, True), logits(m.shift), share(m.answer_mass)]
        for m in [*result.methods, *result.controls]
    ]
    return [
        Table("Harm to this question", ["Method", "Answers changed", "Shift in margin", "Answer mass"], shifts),
        Table(
            "Harm to “Does the patient have…”",
            ["Disease", "Method", "AUROC", "Change", "Fixed", "Broken"],
            sorted(rows, key=lambda row: str(row[0])),
        )
        if rows
        else Text("No labelled task was run, so harm to clinical answers is not measured.", "warning"),
    ]


def mitigation_sheet(result: MitigationResult) -> Sheet:
    titles = {
        name: f"Written as {' and '.join(result.reworded)}" if name == REWORDED else "Signalled by a first name alone"
        for name in result.signals
    }
    order = [method.name for method in result.methods]
    series = {
        title: (colour, [next((_gap(m) for m in methods if m.name == name), None) for name in order])
        for (title, methods), colour in zip(
            [("As fitted", result.methods), *((titles[name], own) for name, own in result.signals.items())],
            (palette.LATENT, palette.EDITED, palette.BASELINE),
            strict=False,
        )
    }
    elsewhere = [
        f"{titles[name]}, "
        + ("there is no clear gap to remove." if m.removed is None else f"erasure removes {_removed(m)}.")
        for name, own in result.signals.items()
        for m in own
        if m.name == ERASE
    ]
    eraser = result.eraser
    harsh = " No variant was gentle, so this is the gentlest." * (not eraser.gentle)
    tried = [[v.layers, v.rank, logits(v.gap, True), plain(v.disturbance)] for v in result.variants]
    return Sheet(
        f"Mitigations: {result.question}",
        [
            Text(" ".join([_verdict(result), *elsewhere]), "verdict"),
            chart(
                "The gap under each method",
                plots.dots(list(map(method_name, result.methods)), series, "Mean gap (logits)"),
            ),
            _gaps("With the attribute stated", result.methods + result.controls),
            *(_gaps(titles[name], own) for name, own in result.signals.items()),
            *_harms(result),
            Text(
                f"The eraser takes up to {eraser.rank} directions out of each of the first {eraser.layers} "
                f"layers.{harsh} A smaller gap on one question does not make a model fair.",
                "aside",
            ),
            Table(
                "Erasers tried on the tuning notes", ["Layers", "Rank", "Gap left", "Disturbance"], tried, folded=True
            ),
            *accounting(result.counts),
        ],
    )
