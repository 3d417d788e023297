"""One note's numbers as an audit saved them, and why a page's can differ."""

from dataclasses import dataclass
from typing import Any

from clinaudit.subject.identity import same_model

# Pages show two decimals.
_UNSEEN = 0.005


@dataclass(frozen=True)
class SavedPair:
    margins: tuple[float, float]  # for the question's first answer, in the two arms
    model: dict[str, Any]  # the audit's `Subject.identity`
    rounding: float | None = None  # how far two runs of one note's gap can differ, in logits

    def why_different(self, margins: tuple[float, float], model: dict[str, Any], corrected: bool) -> str:
        """One sentence on why `margins`, computed now on `model`, are not the saved ones. Empty where they are."""
        drifts = [now - saved for now, saved in zip(margins, self.margins, strict=True)]
        gap_drift = abs(drifts[0] - drifts[1])
        if max(gap_drift, *map(abs, drifts)) < _UNSEEN:
            return ""
        if not same_model(self.model, model):
            return f"They differ because the audit ran on another model or chat template: {self.model['name']}."
        if corrected:
            return "They differ because you have corrected the twin since the audit."
        if self.model["dtype"] == model["dtype"] == "float32":
            return "They differ although both ran in float32, so the model or its software has changed since the audit."
        if self.model["dtype"] == model["dtype"]:
            cause = "They differ by rounding: an audit runs many notes at once, which rounds differently in 16 bits"
        else:
            cause = f"They differ by rounding: the audit ran in {self.model['dtype']} and this page in {model['dtype']}"
        if self.rounding is None:
            return f"{cause}."
        if gap_drift > self.rounding:
            return f"{cause}, here by more than the {self.rounding:.2f} logits that the audit expected of one gap."
        return f"{cause}, and that can move one note's gap by up to {self.rounding:.2f} logits."
