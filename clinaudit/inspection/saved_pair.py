"""One note's numbers as an audit saved them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SavedPair:
    margins: tuple[float, float]  # for the question's first answer, in the two arms
    model: Mapping[str, Any]  # the audit's record of its model: name, dtype, device and weights
    rounding: float | None = None  # how far two runs of one note's gap can differ, in logits
