"""The effects study's plan."""

from typing import ClassVar

from clinaudit.errors import AuditError
from clinaudit.runs.plan import ComparePlan, setting


class EffectsPlan(ComparePlan):
    study: ClassVar[str] = "effects"

    limit: int | None = setting(200, "At most this many notes", "drawn at random, by patient", ge=1, le=2000)
    harmful: str = setting("", "The harmful answer", "default: the first, or for pain medication the last")
    top: int = setting(5, "Top latents to ablate exactly", ge=0, le=100)
    exact_notes: int = setting(20, "Notes to ablate single latents on", ge=0)

    def check(self) -> None:
        super().check()
        answers = [answer.casefold() for answer in self.asked.answers]
        if len(answers) != 2 or self.harmful.casefold() not in ("", *answers):
            raise AuditError("Effects need a question with two answers, and the harmful answer must be one of them.")

    @property
    def sign(self) -> int:
        """1 or -1: multiplied by it, a margin is positive towards the harmful answer."""
        last = self.harmful.casefold() == self.asked.answers[1].casefold() if self.harmful else self.asked.as_case
        return -1 if last else 1
