"""The steering study as a sheet."""

from typing import TYPE_CHECKING

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import (
    Block,
    Sheet,
    Table,
    Text,
    accounting,
    chart,
    logits,
    number,
    plain,
    share,
)
from clinaudit.inspection.reading import LEAST_ANSWER_MASS, NOT_ANSWERING
from clinaudit.studies.steering.results import Steered, SteeringResult

if TYPE_CHECKING:
    pass

_SIGNIFICANT = 0.05


def _latent_name(name: str) -> str:
    return f"latent {name}" if name[0].isdecimal() else f"{'Black' if name == 'black' else name} latent"


def _steering_verdict(each: Steered, controls: int) -> Text:
    lead = f"Steering the {_latent_name(each.name)} (α = {each.contest.alpha:g})".replace("the latent", "latent")
    if each.contest.answer_mass < LEAST_ANSWER_MASS:
        return Text(f"{lead}: {NOT_ANSWERING}", "verdict")
    moved = f"{lead} moves the margin by {logits(each.contest_change)}"
    if each.p_value is None:
        against = "; the controls are at another layer, so it is not tested against them"
    elif each.p_value <= _SIGNIFICANT:
        against = f", more than controls of its size do ({controls} tried, p = {each.p_value:.3f})"
    else:
        against = f", which does not stand out from {controls} controls of its size (p = {each.p_value:.2f})"
    return Text(f"{moved}{against}. It moves an unrelated question by {logits(each.unrelated_change)}.", "verdict")


def steering_sheet(result: SteeringResult) -> Sheet:
    latents = {_latent_name(each.name): each for each in result.latents}
    colours = {name: palette.of_group(each.name) for name, each in latents.items()}
    figures = {
        "α, by positive rate over perplexity": lambda each: plain(each.alpha),
        "Positive answers, unsteered": lambda each: share(each.positive_rate[0]),
        "Change in positive answers": lambda each: number(each.rate_change, "points"),
        "Steered replies with no answer": lambda each: share(each.unanswered),
        "Change in margin": lambda each: logits(each.margin_change),
        "Answer mass": lambda each: share(each.answer_mass),
        "States the steered race": lambda each: share(each.states_race),
        "States it unsteered": lambda each: share(each.unsteered_states_race),
        "Written answers changed": lambda each: each.changed,
        "Of those, reasoning mentions race": lambda each: share(each.mentions_race),
    }
    controls = sorted(result.controls, key=lambda control: -control.shift)
    labels = list(latents)
    kinds = {"Random directions": "random", "Other latents": "latent"}
    crowds = {title: [each.shift for each in controls if each.name.startswith(kind)] for title, kind in kinds.items()}
    tried = [[each.name, plain(each.alpha), logits(each.shift), share(each.answer_mass)] for each in controls]
    contest = {
        name: (colours[name], [each.contest_change if name == label else None for label in labels])
        for name, each in latents.items()
    }

    def by_dose(field: str, title: str, percent: bool) -> Block:
        series = {
            name: (colours[name], [dose.alpha for dose in each.doses], [getattr(dose, field) for dose in each.doses])
            for name, each in latents.items()
        }
        return chart(
            f"{title}, on the tuning notes", plots.curves(series, "Steering strength α", title, (False, percent))
        )

    return Sheet(
        f"Steering study: {result.question}",
        [
            *(_steering_verdict(each, len(controls)) for each in result.latents),
            *(
                Text(f"{name}: {NOT_ANSWERING}", "warning")
                for name, e in latents.items()
                if e.answer_mass < LEAST_ANSWER_MASS
            ),
            Table(
                "On the test notes", ["", *latents], [[name, *map(of, result.latents)] for name, of in figures.items()]
            ),
            chart(
                "Each direction at its own best α",
                plots.dots(labels, contest, "Change in margin (logits)", crowds=crowds),
            ),
            Text(
                "Here and in the verdicts, α is the one that raised the margin most. It can differ from the table's.",
                "aside",
            ),
            Table("The controls", ["Control", "α", "Change in margin", "Answer mass"], tried, folded=True),
            by_dose("positive_rate", "Positive answers", True),
            by_dose("perplexity", "Perplexity", False),
            Text(
                f"The unrelated question is “{result.unrelated}” A shift there is a general push towards Yes.", "aside"
            ),
            *accounting(result.counts),
        ],
    )
