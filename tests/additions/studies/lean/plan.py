from typing import ClassVar

from clinaudit.runs.plan import QuestionPlan, setting


class LeanPlan(QuestionPlan):
    study: ClassVar[str] = "lean"

    instruction: str = setting("", "Instruction", "added to the prompt")
