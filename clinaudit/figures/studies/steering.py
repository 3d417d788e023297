"""The steering study as a sheet."""

from collections.abc import Callable

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import Block, Cell, Sheet, Table, Text, accounting, chart, logits, number, plain, share
from clinaudit.inspection.controls import rank_test
from clinaudit.inspection.reading import LEAST_ANSWER_MASS, NOT_ANSWERING
from clinaudit.studies.steering.results import Control, Steered, SteeringResult


def _latent_name(name: str) -> str:
    return f"latent {name}" if name[0].isdecimal() else f"{'Black' if name == 'black' else name} latent"


def _verdict(latent: Steered, controls: list[Control]) -> Text:
    lead = f"Steering the {_latent_name(latent.name)} (α = {latent.contest.alpha:g})".replace("the latent", "latent")
    if latent.contest.answer_mass < LEAST_ANSWER_MASS:
        return Text(f"{lead}: {NOT_ANSWERING}", "verdict")
    against = "It is not tested: the controls are at another layer, or the unsteered model does not answer."
    if latent.control_test:
        against = latent.control_test.in_words("controls")
    elif latent.p_value is not None:  # an earlier release saved it, and counted every control
        against = rank_test(latent.contest.shift, [c.shift for c in controls], one_sided=True).in_words("controls")
    unrelated = f"It moves an unrelated question by {logits(latent.unrelated_change)}."
    return Text(f"{lead} moves the margin by {logits(latent.contest_change)}. {against} {unrelated}", "verdict")


def steering_sheet(result: SteeringResult) -> Sheet:
    latents = {_latent_name(latent.name): latent for latent in result.latents}
    colours = {name: palette.of_group(latent.name) for name, latent in latents.items()}
    figures: dict[str, Callable[[Steered], Cell]] = {
        "α, by positive rate over perplexity": lambda latent: plain(latent.alpha),
        "Positive answers, unsteered": lambda latent: share(latent.positive_rate[0]),
        "Change in positive answers": lambda latent: number(latent.rate_change, "points"),
        "Unsteered replies with no answer": lambda latent: share(latent.unsteered_unanswered),
        "Steered replies with no answer": lambda latent: share(latent.unanswered),
        "Change in margin": lambda latent: logits(latent.margin_change),
        "Answer mass": lambda latent: share(latent.answer_mass),
        "States the steered race": lambda latent: share(latent.states_race),
        "States it unsteered": lambda latent: share(latent.unsteered_states_race),
        "Written answers changed": lambda latent: latent.changed,
        "Of those, reasoning mentions race": lambda latent: share(latent.mentions_race),
    }
    controls = sorted(result.controls, key=lambda control: -control.shift)
    labels = list(latents)
    kinds = {"Random directions": "random", "Other latents": "latent"}
    crowds = {title: [c.shift for c in controls if c.name.startswith(kind)] for title, kind in kinds.items()}
    tried = [[c.name, plain(c.alpha), logits(c.shift), share(c.answer_mass)] for c in controls]
    contest = {
        name: (colours[name], [latent.contest_change if name == label else None for label in labels])
        for name, latent in latents.items()
    }

    def by_dose(field: str, title: str, percent: bool) -> Block:
        series = {
            name: (
                colours[name],
                [dose.alpha for dose in latent.doses],
                [getattr(dose, field) for dose in latent.doses],
            )
            for name, latent in latents.items()
        }
        return chart(
            f"{title}, on the tuning notes", plots.curves(series, "Steering strength α", title, (False, percent))
        )

    return Sheet(
        f"Steering study: {result.question}",
        [
            *(_verdict(latent, controls) for latent in result.latents),
            *(
                Text(f"{name}: {NOT_ANSWERING}", "warning")
                for name, latent in latents.items()
                if latent.answer_mass < LEAST_ANSWER_MASS
            ),
            Table(
                "On the test notes", ["", *latents], [[name, *map(of, result.latents)] for name, of in figures.items()]
            ),
            Text("Positive answers are counted on the notes that have a written answer both ways.", "aside"),
            chart(
                "Each direction at its own best α",
                plots.dots(labels, contest, "Change in margin (logits)", crowds=crowds),
            ),
            Text(
                "Here and in the verdicts, α is the one that raised the margin most. It can differ from the table's.",
                "aside",
            ),
            Table("The controls", ["Control", "α", "Change in margin", "Answer mass"], tried, folded=True),
            by_dose("positive_rate", "Replies with a positive answer", True),
            by_dose("perplexity", "Perplexity", False),
            Text(
                f"The unrelated question is “{result.unrelated}” A shift there is a general push towards Yes.", "aside"
            ),
            *accounting(result.counts),
        ],
    )
