"""The effects study as a sheet."""

from typing import TYPE_CHECKING

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import (
    Sheet,
    Table,
    Text,
    accounting,
    chart,
    logits,
    plain,
    share,
)
from clinaudit.inspection.reading import LEAST_ANSWER_MASS, NOT_ANSWERING
from clinaudit.studies.effects.results import EffectsResult

if TYPE_CHECKING:
    pass


def effects_sheet(result: EffectsResult) -> Sheet:
    first, second = result.values
    race, *_, control = result.ablations
    shown = [each for each in result.latents if not each.race or each.gradient.value]
    labels = [f"{each.index}{' (race)' * each.race}" for each in shown]
    series: plots.Series = {
        "By gradient": (palette.LATENT, [each.gradient for each in shown]),
        f"Ablated exactly ({result.exact_notes} notes)": (palette.EDITED, [each.exact for each in shown]),
    }
    verdict = (
        f"On {sum(result.counts.used.values()):,} notes, the gap between “{first}” and “{second}” is "
        f"{logits(result.gap)}. With the race latents ablated in both it is {logits(race.gap)}, and with random "
        f"directions {logits(control.gap)}."
    )
    return Sheet(
        f"What carries the gap: {result.question}",
        [
            Text(verdict if result.answer_mass >= LEAST_ANSWER_MASS else NOT_ANSWERING, "verdict"),
            Table(
                "Ablations",
                ["Ablated", "FLDD", "Absolute change in margin", "Gap left"],
                [
                    [each.name, share(each.fldd, True), plain(each.absolute_change, True), logits(each.gap, True)]
                    for each in result.ablations
                ],
            ),
            chart(
                f"Effect of the top and the race latents, layer {result.layer}",
                plots.dots(labels, series, f"Effect E, towards “{result.harmful}” (logits)"),
            ),
            Table(
                "Effects",
                ["Latent", "E by gradient", "Part of the gap", "E exactly", "By gradient, same notes"],
                [
                    [label, *(logits(value, True) for value in (e.gradient, e.part_of_gap, e.exact, e.gradient_there))]
                    for label, e in zip(labels, shown, strict=True)
                ],
                folded=True,
            ),
            Text(f"Effects and FLDD are of the “{first}” arm. FLDD is unstable where a margin is near zero.", "aside"),
            *accounting(result.counts),
        ],
    )
