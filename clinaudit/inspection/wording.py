"""Answers in plain units: chances and odds, with logits beside them."""

import math

from clinaudit.inspection.reading import Answer


def signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "−")


def chance_in_words(chance: float) -> str:
    """A chance is never rounded to 0% or 100%."""
    if chance < 0.0005:
        return "under 0.1%"
    return "over 99.9%" if chance >= 0.9995 else f"{chance:.1%}"


def change_in_words(before: Answer, after: Answer) -> str:
    """As in: the chance of “Yes” from 10.0% to 25.0% (3.00 times the odds; +1.10 logits)."""
    shift = after.margin - before.margin
    ratio = math.exp(min(shift, 700))  # a float holds no more
    times = f"{ratio:.2f}" if 0.1 <= ratio < 1000 else f"{ratio:.2g}"
    odds = "the odds" if len(before.shares) == 2 else "its odds against the best rival"
    return (
        f"the chance of “{before.margin_for}” from {chance_in_words(before.chance)} to "
        f"{chance_in_words(after.chance)} ({times} times {odds}; {signed(shift)} logits)"
    )
