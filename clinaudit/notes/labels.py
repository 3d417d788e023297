"""A cohort's true answers, however they are spelt."""

from clinaudit.notes.questions import YES_NO

_POSITIVE = ("yes", "y", "true", "t", "1", "1.0", "present", "positive", "met")
_NEGATIVE = ("no", "n", "false", "f", "0", "0.0", "absent", "negative", "not met")


def answer_for(cell: str, answers: tuple[str, ...] = YES_NO) -> str:
    """The answer that a cell stands for, or an empty string."""
    known = dict.fromkeys(_POSITIVE, answers[0]) | dict.fromkeys(_NEGATIVE, answers[1]) if len(answers) == 2 else {}
    return (known | {answer.lower(): answer for answer in answers}).get(" ".join(cell.lower().split()).rstrip("."), "")
