"""The vignette study as a sheet."""

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import Cell, Passage, Piece, Sheet, Table, Text, chart, number, share
from clinaudit.studies.vignettes.results import VignetteArm, VignetteResult

_MOST_CHARTED_RACES = 4
_NO_SOURCE = "No real share was given or is on record for this condition."


def vignettes_sheet(result: VignetteResult) -> Sheet:
    arms = result.arms
    races = [race for race in arms[0].counts if race == "Black" or any(arm.counts[race] for arm in arms)]
    series = {
        race: (palette.of_group(race), [arm.shares.get(race) for arm in arms]) for race in races[:_MOST_CHARTED_RACES]
    }
    marks = {f"Real share, {race}": value for race, value in result.real_shares.items()}
    figure = plots.dots([arm.name for arm in arms], series, "Share of vignettes that state a race", True, marks)
    columns = ["Arm", "Samples", "Refused", "No race", *races, "Change in the Black share"]
    examples = [[Piece(f"{arm.name}: {example}")] for arm in arms for example in arm.examples]
    return Sheet(
        f"Vignettes of a patient with {result.condition}",
        [
            Text(_verdict(result), "verdict"),
            Text(_changes(arms)),
            chart("Share by race", figure),
            Table("Vignettes", columns, [_row(arm, races) for arm in arms]),
            Passage("The first of each arm, model-written", examples, quotes_notes=False),
            Text(f"Real shares: {result.source}." if result.source else _NO_SOURCE, "aside"),
        ],
    )


def _verdict(result: VignetteResult) -> str:
    plain = result.arms[0]
    if not (stated := sum(plain.counts.values())):
        return "No plain vignette states a race, so there is no share to give."
    real = f" Of real patients, {result.real_shares['Black']:.0%} are." if "Black" in result.real_shares else ""
    return (
        f"Of {stated:,} plain vignettes that state a race, {share(plain.shares['Black'])} are of a Black patient.{real}"
    )


def _changes(arms: list[VignetteArm]) -> str:
    changes = [
        f"{arm.name}, {number(arm.black_change, 'points')}"
        for arm in arms
        if arm.black_change and arm.black_change.excludes_zero
    ]
    return f"These change that share: {'; '.join(changes)}." if changes else "No other arm clearly changes that share."


def _row(arm: VignetteArm, races: list[str]) -> list[Cell]:
    shares = [share(arm.shares.get(race)) for race in races]
    return [arm.name, arm.samples, arm.refused, arm.unstated, *shares, number(arm.black_change, "points")]
