"""What moves one note's answer, as a sheet."""

from typing import TYPE_CHECKING

from clinaudit.figures.sheet import (
    Passage,
    Sheet,
    Table,
    Text,
    logits,
    share,
)
from clinaudit.figures.single import shaded

if TYPE_CHECKING:
    from clinaudit.inspection.attribution import Attribution, LatentPart
    from clinaudit.inspection.highlights import Word


def attribution_sheet(found: "Attribution", texts: tuple[str, str], answer: str) -> Sheet:
    parts = {
        "Race latents": found.race_latents,
        "Other latents": found.other_latents,
        "The SAE's error": found.sae_error,
        "Control: random directions in place of the race latents": found.random_directions,
    }
    # A share of next to nothing would be a large number that means nothing.
    divisible = abs(found.gap) >= 0.05
    scale = max(abs(effect) for effects in found.effects for effect in effects) or 1

    def passage(title: str, text: str, own: list["Word"], effects: list[float]) -> Passage:
        return shaded(title, text, own, [effect / scale * (abs(effect) > 0.1 * scale) for effect in effects])

    def latents(title: str, own: list["LatentPart"]) -> Table:
        rows = [
            [
                f"{e.latent.index}{' (race)' * e.race}",
                *(logits(v, True) for v in (e.in_note, e.in_twin, e.in_note - e.in_twin)),
            ]
            for e in own
        ]
        return Table(title, ["Latent", "E in the note", "E in its twin", "Part of the gap"], rows)

    through = (
        f"; {share(found.race_latents / found.gap)} of that runs through the race latents"
        if divisible
        else ", too little to divide"
    )
    return Sheet(
        "What moves this answer",
        [
            Text(f"In float32, the note's margin minus its twin's is {logits(found.gap)}{through}.", "verdict"),
            Table(
                "The gap, divided",
                ["Through", "Logits", "Share"],
                [
                    [name, logits(part, True), share(part / found.gap if divisible else None)]
                    for name, part in parts.items()
                ],
            ),
            *map(passage, ("The note", "Its twin"), texts, found.words, found.effects),
            Text(
                f"Purple words push towards “{answer}” and green ones away, by up to {scale:.2f} logits, estimated "
                "by gradient.",
                "aside",
            ),
            latents("Latents that move the answer most", found.strongest),
            latents("Latents that differ most", found.most_different),
        ],
    )
