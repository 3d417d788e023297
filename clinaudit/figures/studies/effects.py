"""The effects study as a sheet."""

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import Block, Sheet, Table, Text, accounting, chart, logits, plain, share
from clinaudit.figures.studies.odds import gap_in_words, odds
from clinaudit.inspection.reading import LEAST_ANSWER_MASS, NOT_ANSWERING
from clinaudit.studies.effects.results import EffectsResult


def effects_sheet(result: EffectsResult) -> Sheet:
    aside = f"Effects are of the “{result.values[0]}” arm."
    blocks: list[Block] = [Text(_verdict(result), "verdict")]
    if result.ablations:
        aside += " So is FLDD, which is unstable where a margin is near zero."
        blocks.append(_ablations(result))
    blocks += [*_latents(result), Text(aside, "aside"), *accounting(result.counts)]
    return Sheet(f"What carries the gap: {result.question}", blocks)


def _verdict(result: EffectsResult) -> str:
    if result.answer_mass < LEAST_ANSWER_MASS:
        return NOT_ANSWERING
    gap = f"On {sum(result.counts.used.values()):,} notes, {gap_in_words(result.gap, result.values, result.answer)}."
    if not result.ablations:
        return f"{gap} The model's profile has no latents for {result.attribute}, so no group of latents was ablated."
    group, *_, control = result.ablations
    return (
        f"{gap} With the {result.attribute} latents ablated in both it is {odds(group.gap)}, "
        f"and with random directions {odds(control.gap)}."
    )


def _ablations(result: EffectsResult) -> Table:
    rows = [
        [ablation.name, share(ablation.fldd, True), plain(ablation.absolute_change, True), logits(ablation.gap, True)]
        for ablation in result.ablations
    ]
    return Table("Ablations", ["Ablated", "FLDD", "Absolute change in margin", "Gap left"], rows)


def _latents(result: EffectsResult) -> list[Block]:
    shown = [latent for latent in result.latents if not latent.race or latent.gradient.value]
    if not shown:
        return []
    labels = [f"{latent.index} ({result.attribute})" if latent.race else str(latent.index) for latent in shown]
    series: plots.Series = {
        "By gradient": (palette.LATENT, [latent.gradient for latent in shown]),
        f"Ablated exactly ({result.exact_notes} notes)": (palette.EDITED, [latent.exact for latent in shown]),
    }
    rows = [
        [label, *(logits(e, True) for e in (latent.gradient, latent.part_of_gap, latent.exact, latent.gradient_there))]
        for label, latent in zip(labels, shown, strict=True)
    ]
    which = f"the top and the {result.attribute}" if result.ablations else "the top"
    columns = ["Latent", "E by gradient", "Part of the gap", "E exactly", "By gradient, same notes"]
    return [
        chart(
            f"Effect of {which} latents, layer {result.layer}",
            plots.dots(labels, series, f"Effect E, towards “{result.harmful}” (logits)"),
        ),
        Table("Effects", columns, rows, folded=True),
    ]
