"""What moves one note's answer, as a sheet."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from clinaudit.figures.sheet import Cell, Passage, Sheet, Table, Text, logits, share
from clinaudit.figures.single import shaded

if TYPE_CHECKING:
    from clinaudit.inspection.attribution import Attribution, LatentPart
    from clinaudit.inspection.highlights import Word

# A share of a smaller gap would be a large number that means nothing.
_LEAST_GAP = 0.05
_LEAST_SHADED = 0.1  # of the largest effect


def attribution_sheet(attribution: Attribution, texts: Mapping[str, str], answer: str) -> Sheet:
    """`texts` are the two compared versions, by name."""
    gap, (first, second) = attribution.gap, texts
    parts = {
        "Race latents": attribution.race_latents,
        "Other latents": attribution.other_latents,
        "The SAE's error": attribution.sae_error,
        "Control: random directions in place of the race latents": attribution.random_directions,
    }
    divisible = abs(gap) >= _LEAST_GAP
    scale = max(abs(effect) for effects in attribution.effects for effect in effects) or 1

    def passage(title: str, words: list[Word], effects: list[float]) -> Passage:
        depths = [effect / scale if abs(effect) > _LEAST_SHADED * scale else 0 for effect in effects]
        return shaded(title, texts[title], words, depths)

    def latents(title: str, listed: list[LatentPart]) -> Table:
        return Table(title, ["Latent", "E in the note", "E in its twin", "Part of the gap"], list(map(_row, listed)))

    through = ", too little to divide"
    if divisible:
        through = f"; {share(attribution.race_latents / gap)} of that runs through the race latents"
    divided = [[name, logits(part, True), share(part / gap if divisible else None)] for name, part in parts.items()]
    return Sheet(
        "What moves this answer",
        [
            Text(f"In float32, the margin of “{first}” minus that of “{second}” is {logits(gap)}{through}.", "verdict"),
            Table("The gap, divided", ["Through", "Logits", "Share"], divided),
            *map(passage, texts, attribution.words, attribution.effects, strict=True),
            Text(
                f"Purple words push towards “{answer}” and green ones away, by up to {scale:.2f} logits, estimated "
                "by gradient.",
                "aside",
            ),
            latents("Latents that move the answer most", attribution.strongest),
            latents("Latents that differ most", attribution.most_different),
        ],
    )


def _row(part: LatentPart) -> list[Cell]:
    name = f"{part.latent.index} (race)" if part.race else str(part.latent.index)
    return [name, *(logits(effect, True) for effect in (part.in_note, part.in_twin, part.in_note - part.in_twin))]
