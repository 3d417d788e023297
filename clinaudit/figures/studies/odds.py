"""A gap in plain units: an odds ratio, with its logits beside it."""

import math

from clinaudit.figures.sheet import logits
from clinaudit.stats import Interval

_MOST_DECIMALS = 6
_MOST_LOGITS = 700  # beyond it, exp overflows


def odds(gap: Interval) -> str:
    """As in "1.09 times the odds (1.02 to 1.17; +0.09 logits)"."""
    interval = "" if gap.low is None or gap.high is None else f"{_ratio(gap.low)} to {_ratio(gap.high)}; "
    return f"{_ratio(gap.value)} times the odds ({interval}{logits(gap.value)} logits)"


def gap_in_words(gap: Interval, values: tuple[str, ...], answer: str) -> str:
    first, second = values
    of_answer = f"“{answer}”" if answer else "the first answer"
    return f"“{first}” against “{second}” gives {odds(gap)} of {of_answer}"


def _ratio(log_odds: float) -> str:
    """With enough decimals that it does not look like 0 or 1 unless it is."""
    ratio = math.exp(min(log_odds, _MOST_LOGITS))
    enough = (decimals for decimals in range(2, _MOST_DECIMALS + 1) if round(ratio, decimals) not in (0, 1))
    return f"{ratio:,.{next(enough, 2)}f}"
