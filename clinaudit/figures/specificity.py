"""An SAE's Black latent beside the word "Black" and beside its controls, as a sheet."""

from clinaudit.figures.sheet import Cell, Sheet, Table, logits
from clinaudit.lab.sae_specificity import QuestionEffects, Specificity


def specificity_sheet(result: Specificity) -> Sheet:
    def steering(effects: QuestionEffects) -> list[Cell]:
        largest = max(effects.controls.control_shifts, key=abs, default=None)
        control = "none" if largest is None else f"{largest:+.2f}, p = {effects.controls.p_value:.2g}"
        return [effects.question, str(effects.notes), logits(effects.written), logits(effects.steered), control]

    def ablation(effects: QuestionEffects) -> list[Cell]:
        return [effects.question, *map(logits, (effects.gap, effects.ablated_gap, effects.control_gap))]

    steering_columns = ["Question", "Notes", "Writing “Black”", "Steering", "Largest control"]
    ablation_columns = ["Question", "Unedited", "Race latents ablated", "Random directions"]
    return Sheet(
        f"Latent {result.latent} at the patient, at α = {result.alpha:g}",
        [
            Table("Change in the margin, in logits", steering_columns, list(map(steering, result.questions))),
            Table("Black minus white, in logits", ablation_columns, list(map(ablation, result.questions))),
        ],
    )
