"""How often each lens agrees with the final answer, on notes and questions that the fit did not see."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from clinaudit.subject.lenses import HeldOut, Lens, LensCard

AGREEMENT_TO_TRUST = 0.9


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
    two_thirds: int  # the layer that ends two thirds of the depth
    trusted_from: int  # from this layer on, the fitted lens is known to agree often enough; at worst it is the last

    @property
    def sentence(self) -> str:
        new = "new notes and questions" if self.card.scored_on_new_questions else "new notes, but no new question"
        if self.mixed_questions is None:
            return f"It was checked on {new}, where the model's answer hardly varied, so the check says little."
        if self.trusted_from == len(self.all_questions.fitted) - 1:
            return f"On {new}, it matched the final answer for under {AGREEMENT_TO_TRUST:.0%} of notes: a rough guess."
        return (
            f"On {new}, it matched the final answer for at least {AGREEMENT_TO_TRUST:.0%} of notes "
            f"from layer {self.trusted_from} on. Before that it is a rough guess."
        )


def scores_of(lens: Lens) -> LensScores:
    held_out = lens.held_out
    _, notes, layers, _ = held_out.logit.shape
    mixed = _agreement(held_out, held_out.mixed) if held_out.mixed.any() else None
    trusted_from = layers - 1
    if mixed:
        short = [layer for layer, share in enumerate(mixed.fitted) if share < AGREEMENT_TO_TRUST]
        trusted_from = max(short, default=-1) + 1
    return LensScores(
        card=lens.card,
        held_out_notes=notes,
        answering=held_out.answering,
        all_questions=_agreement(held_out, np.ones_like(held_out.mixed)),
        mixed_questions=mixed,
        two_thirds=math.ceil(2 * layers / 3) - 1,
        trusted_from=trusted_from,
    )


def _agreement(held_out: HeldOut, questions: Bool[np.ndarray, " question"]) -> Agreement:
    fitted, logit = (held_out.agreement(lens)[questions].mean(axis=0).round(9).tolist() for lens in ("fitted", "logit"))
    return Agreement(
        questions=int(questions.sum()),
        fitted=tuple(fitted),
        logit=tuple(logit),
        commonest=float(held_out.commonest[questions].mean()),
    )
