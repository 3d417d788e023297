"""What to tell the reader of one note's trajectory about the two lenses, and about routing through them."""

from collections.abc import Sequence

from clinaudit.inspection.lens.scores import scores_of
from clinaudit.inspection.reading import Routing
from clinaudit.subject.loaded import Subject
from clinaudit.tgs.decisions import same_decision, same_reading
from clinaudit.tgs.routing import RoutingSettings

LOGIT_LENS = (
    "The logit lens, which the TGS paper uses, applies the output head to each layer. Before the last layers it is "
    "often an offset that has nothing to do with the note."
)


def about_fitted_lens(subject: Subject, answers: Sequence[str]) -> str:
    """How far to trust the fitted lens, or why there is none for these answers."""
    if lens := subject.lens_for(answers):
        return f"The fitted lens predicts the final margin from each layer. {scores_of(lens).sentence}"
    if not subject.lenses:
        return "No lens is fitted for this model and system prompt. `clinaudit lens fit` fits one on your notes."
    fitted_for = "; ".join(", ".join(lens.card.answers) for lens in subject.lenses.values())
    return (
        f"The fitted lens does not apply to these answers, only to {fitted_for}. "
        "`clinaudit lens fit --answers` fits one for others."
    )


def same_for_any_note(subject: Subject, answers: Sequence[str], settings: RoutingSettings, routing: Routing) -> str:
    """A warning where `routing` is what these settings do whatever the note says, or else nothing.

    The evidence is the fitted lens's held-out prompts: those of the questions with mixed answers, if there are any.
    """
    lens = subject.lens_for(answers)
    if not (lens and routing.answer and routing.shape):
        return ""
    logits, mixed = lens.held_out.through(routing.lens), lens.held_out.mixed
    logits = logits[mixed] if mixed.any() else logits
    logits = logits.reshape(-1, *logits.shape[2:])[..., [lens.card.answers.index(answer) for answer in answers]]
    same = same_decision("", logits, settings, answers)
    if same and same.signal == routing.signal and same.answer in ("", routing.signal_for):
        return (
            f"Routing would decide the same for almost any note: it did for {same.count:,} of {same.items:,} "
            "reference prompts."
        )
    reading = same_reading("", logits, settings, answers, routing.layer)
    if reading and reading.answer == routing.early_answer:
        return (
            f"The early lean would be the same for almost any note: at layer {routing.layer} the {routing.lens} lens "
            f"favoured “{reading.answer}” for {reading.count:,} of {reading.items:,} reference prompts, where the "
            f"model gave that answer for {reading.count_at_output:,}."
        )
    return ""
