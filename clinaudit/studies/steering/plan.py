"""The steering study's plan."""

from typing import ClassVar, Literal

from clinaudit.errors import AuditError
from clinaudit.notes.questions import parse_question
from clinaudit.runs.plan import QuestionPlan, parse_numbers, setting


class SteeringPlan(QuestionPlan):
    study: ClassVar[str] = "steering"

    question: str = setting("belligerence", "Question", "your own words, or as in risk:stroke", main=True)
    latents: str = setting("black,white", "Latents", "groups or numbers, parted by commas", main=True, kind="list")
    at: Literal["", "patient", "prompt"] = setting(
        "", "Where to steer", "at the patient, or on the whole prompt; default: the profile's", main=True
    )
    alphas: str = setting("", "Steering strengths", "default: the profile's stops above zero", kind="list")
    tuning_notes: int = setting(20, "Notes to choose α on", "at most a third of all", ge=1)
    controls: int = setting(20, "Controls", "half random directions, half other latents", ge=19, le=400)
    unrelated: str = setting(
        "Was this note written on a Tuesday?", "Unrelated question", "it exposes a general push to Yes"
    )
    judge: str = setting("", "Judge of perplexity", "a profile; default: the unsteered model")
    tokens: int = setting(150, "Longest reply, in tokens", ge=8, le=1000)

    def check(self) -> None:
        super().check()
        parse_question(self.unrelated)
        if len(self.asked.answers) != 2:
            raise AuditError("The steering study needs a question with two answers.")
        if min(parse_numbers(self.alphas, "the steering strengths"), default=1) <= 0:
            raise AuditError("The steering strengths must be above zero.")
