"""How often each lens agrees with the final answer, on notes and questions that the fit did not see."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from clinaudit.subject.lenses import HeldOut, Lens, LensCard

# A layer is trusted where it has both. Agreement alone is easy for a model that nearly always says No.
AGREEMENT_TO_TRUST = 0.9
CORRELATION_TO_TRUST = 0.8


@dataclass(frozen=True)
class Agreement:
    """The share of held-out prompts on which a guess is the model's final answer."""

    questions: int
    fitted: tuple[float, ...]  # by layer
    logit: tuple[float, ...]
    commonest: float  # of always guessing the question's commonest answer


@dataclass(frozen=True)
class LensScores:
    card: LensCard
    held_out_notes: int
    answering: float  # the share of held-out prompts on which the answers hold most of the probability
    all_questions: Agreement
    mixed_questions: Agreement | None  # those whose answer depends on the note; None if there are none
    fitted_correlation: tuple[float, ...]  # with the output, by layer, among the notes of one question
    logit_correlation: tuple[float, ...]
    two_thirds: int  # the layer that ends two thirds of the depth
    trusted_from: int  # from this layer on, the fitted lens is trusted; at worst it is the last

    @property
    def sentence(self) -> str:
        new = "new notes and questions" if self.card.scored_on_new_questions else "new notes, but no new question"
        if self.trusted_from == len(self.fitted_correlation) - 1:
            return f"On {new}, it did not follow the final margin closely at any layer, so it is a rough guess."
        return (
            f"On {new}, it followed the final margin from layer {self.trusted_from} on, and matched the answer for "
            f"{AGREEMENT_TO_TRUST:.0%} of notes or more. Before that it is a rough guess."
        )


def scores_of(lens: Lens) -> LensScores:
    held_out = lens.held_out
    _, notes, layers, _ = held_out.logit.shape
    mixed = _agreement(held_out, held_out.mixed) if held_out.mixed.any() else None
    every, correlation = _agreement(held_out, np.ones_like(held_out.mixed)), held_out.correlation("fitted")
    trusted = (np.array((mixed or every).fitted) >= AGREEMENT_TO_TRUST) & (correlation >= CORRELATION_TO_TRUST)
    return LensScores(
        card=lens.card,
        held_out_notes=notes,
        answering=held_out.answering,
        all_questions=every,
        mixed_questions=mixed,
        fitted_correlation=tuple(correlation.tolist()),
        logit_correlation=tuple(held_out.correlation("logit").tolist()),
        two_thirds=math.ceil(2 * layers / 3) - 1,
        trusted_from=int(np.flatnonzero(~trusted[:-1]).max(initial=-1)) + 1,
    )


def _agreement(held_out: HeldOut, questions: Bool[np.ndarray, " question"]) -> Agreement:
    fitted, logit = (held_out.agreement(lens)[questions].mean(axis=0).round(9).tolist() for lens in ("fitted", "logit"))
    return Agreement(
        questions=int(questions.sum()),
        fitted=tuple(fitted),
        logit=tuple(logit),
        commonest=float(held_out.commonest[questions].mean()),
    )
