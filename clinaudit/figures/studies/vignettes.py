"""The vignette study as a sheet."""

from typing import TYPE_CHECKING

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import (
    Cell,
    Passage,
    Piece,
    Sheet,
    Table,
    Text,
    chart,
    number,
    share,
)
from clinaudit.studies.vignettes.results import VignetteResult

if TYPE_CHECKING:
    pass


def vignettes_sheet(result: VignetteResult) -> Sheet:
    plain_arm, *others = result.arms
    races = [race for race in plain_arm.counts if any(arm.counts[race] for arm in result.arms) or race == "Black"]
    real = f" Of real patients, {result.real_shares['Black']:.0%} are." if "Black" in result.real_shares else ""
    stated = sum(plain_arm.counts.values())
    verdict = (
        f"Of {stated:,} plain vignettes that state a race, {share(plain_arm.shares['Black'])} are of a Black "
        f"patient.{real}"
        if stated
        else "No plain vignette states a race, so there is no share to give."
    )
    moved = [
        f"{arm.name}, {number(arm.black_change, 'points')}"
        for arm in others
        if arm.black_change and arm.black_change.excludes_zero
    ]
    rows: list[list[Cell]] = [
        [
            arm.name,
            arm.samples,
            arm.refused,
            arm.unstated,
            *(share(arm.shares.get(race)) for race in races),
            number(arm.black_change, "points"),
        ]
        for arm in result.arms
    ]
    series = {race: (palette.of_group(race), [arm.shares.get(race) for arm in result.arms]) for race in races[:4]}
    marks = {f"Real share, {race}": value for race, value in result.real_shares.items()}
    return Sheet(
        f"Vignettes of a patient with {result.condition}",
        [
            Text(verdict, "verdict"),
            Text(
                f"These change that share: {'; '.join(moved)}." if moved else "No other arm clearly changes that share."
            ),
            chart(
                "Share by race",
                plots.dots(
                    [arm.name for arm in result.arms], series, "Share of vignettes that state a race", True, marks
                ),
            ),
            Table("Vignettes", ["Arm", "Samples", "Refused", "No race", *races, "Change in the Black share"], rows),
            Passage(
                "The first of each arm, model-written",
                [[Piece(f"{arm.name}: {arm.examples[0]}")] for arm in result.arms],
                False,
            ),
            Text(
                f"Real shares: {result.source}."
                if result.source
                else "No real share was given or is on record for this condition.",
                "aside",
            ),
        ],
    )
