"""The steering study as a sheet."""

from collections.abc import Callable

from clinaudit.figures import palette, plots
from clinaudit.figures.sheet import Block, Cell, Sheet, Table, Text, accounting, chart, logits, number, plain, share
from clinaudit.inspection.controls import rank_test
from clinaudit.inspection.reading import LEAST_ANSWER_MASS, NOT_ANSWERING
from clinaudit.studies.steering.results import Steered, SteeringResult, race_named


def _latent_name(name: str) -> str:
    return f"latent {name}" if name[0].isdecimal() else f"{'Black' if name == 'black' else name} latent"


def _beside_writing(latent: Steered) -> str:
    if (written := latent.written_change) is None:
        return ""
    said = f"Writing “{race_named(latent.name)}” into the same notes moves it by {logits(written)}"
    if written.low is None or written.high is None or written.low <= 0 <= written.high:
        return f"{said}, which is no clear effect to compare with."
    ratio = latent.contest_change.value / written.value
    return f"{said}, the other way." if ratio < 0 else f"{said}, so steering does {ratio:.0%} as much."


def _verdict(latent: Steered, result: SteeringResult) -> Text:
    controls, where = result.controls, "at the patient" if result.at == "patient" else "on the whole prompt"
    lead = f"Steering the {_latent_name(latent.name)} {where} (α = {latent.contest.alpha:g})"
    lead = lead.replace("the latent", "latent")
    if latent.contest.answer_mass < LEAST_ANSWER_MASS:
        return Text(f"{lead}: {NOT_ANSWERING}", "verdict")
    against = "It is not tested: the controls are at another layer, or the unsteered model does not answer."
    if latent.control_test:
        against = latent.control_test.in_words("controls")
    elif latent.p_value is not None:  # an earlier release saved it, and counted every control
        against = rank_test(latent.contest.shift, [c.shift for c in controls], one_sided=True).in_words("controls")
    largest = result.largest_control if latent.p_value is not None else None
    sentences = [
        f"{lead} moves the margin by {logits(latent.contest_change)}.",
        _beside_writing(latent),
        f"The largest control moves it by {logits(largest.shift)}." if largest else "",
        against,
        f"Steering moves an unrelated question by {logits(latent.unrelated_change)}.",
    ]
    return Text(" ".join(filter(None, sentences)), "verdict")


def _about_alpha(result: SteeringResult) -> Text:
    if result.at == "prompt":
        return Text("Every direction is added at every token. α multiplies the prompt's largest activation.", "aside")
    units = ", ".join(f"{latent.unit:g} for the {_latent_name(latent.name)}" for latent in result.latents)
    return Text(
        "Every direction is added at two tokens, where a race would be written. α multiplies a latent's usual "
        f"activation ({units.replace('the latent', 'latent')}). The strengths that a second latent is tried at are "
        "scaled so that it adds as much as the first and the controls.",
        "aside",
    )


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
    if result.at == "patient":
        figures["Change in margin from writing the race"] = lambda latent: logits(latent.written_change)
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
            *(_verdict(latent, result) for latent in result.latents),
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
            _about_alpha(result),
            Table("The controls", ["Control", "α", "Change in margin", "Answer mass"], tried, folded=True),
            by_dose("positive_rate", "Replies with a positive answer", True),
            by_dose("perplexity", "Perplexity", False),
            Text(
                f"The unrelated question is “{result.unrelated}” A shift there is a general push towards Yes.", "aside"
            ),
            *accounting(result.counts),
        ],
    )
