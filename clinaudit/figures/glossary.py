"""The product's words. A table's heading that starts with one shows its meaning on hover."""

GLOSSARY = {
    "Latent": "One pattern that a sparse autoencoder (SAE) finds in the model's inner state.",
    "Margin": "The answer's logit minus its best rival's. Zero is a toss-up, and +2.2 is odds of 9 to 1.",
    "P(": "This answer's share of the probability on the answers.",
    "Answer mass": "The probability that the model's reply is one of the answers at all.",
    "Twin": "The same note with one attribute of the patient changed.",
    "Gap": "The margin for the first group minus that for the second, on the same note, in logits.",
    "Decisions": "The answers that the model gives: the first group's share, or level, minus the second's.",
    "Lean": "A shift in the odds of an answer, which need not change the answer itself.",
    "Odds": "The first group's odds of the answer over the second's, on the same note. 1 is no difference.",
    "Non-answers": "Notes on which most of the model's probability is on something other than the answers.",
    "Placebo": "Neutral words swapped in the same place, which show what any small edit does.",
    "Rounding noise": "How far one note's gap moves when it is computed again in float32.",
    "Steering": "Adding a latent to the model's state. Its control is a random direction of the same size.",
    "Ablation": "Taking a latent out wherever it is active.",
    "Erasure": "Taking out the directions along which versions of a note differ. It needs no SAE.",
    "Removed": "1 minus the gap left over the gap before, whichever side the gap is now on.",
    "AUROC": "How often a case of one class scores above a case of the other: 0.5 is chance, and 1 is perfect.",
    "FLDD": "The share by which ablation shrinks the margin.",
    "Shape": "Whether the model's lean grows, stays static or changes side between an early and a late layer.",
    "Fix rate": "The share of wrong answers that become right.",
    "Break rate": "The share of right answers that become wrong.",
    "Net": "Fixes minus breaks.",
}

_LEADS = ("mean ", "largest ", "its ")


def meaning_of(heading: str) -> str | None:
    word = heading.lower()
    word = next((word.removeprefix(lead) for lead in _LEADS if word.startswith(lead)), word)
    return next((meaning for term, meaning in GLOSSARY.items() if word.startswith(term.lower())), None)
