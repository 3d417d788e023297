"""Which latents tell two classes of notes apart."""

import numpy as np
from jaxtyping import Bool, Float
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from clinaudit.stats import auroc

Pooled = Float[np.ndarray, "note latent"]

_LATENTS_AT_ONCE = 512


def each_latents_auroc(pooled: Pooled, positive: Bool[np.ndarray, " note"]) -> Float[np.ndarray, " latent"]:
    """How well each latent by itself tells the positive notes from the rest."""
    pieces = np.array_split(pooled, pooled.shape[1] // _LATENTS_AT_ONCE + 1, axis=1)
    return np.concatenate([auroc(piece[positive], piece[~positive]) for piece in pieces])


def fit_probe(pooled: Pooled, positive: Bool[np.ndarray, " note"], seed: int) -> Pipeline:
    """The SAE paper's probe: standardised latents and an L1 penalty."""
    regression = LogisticRegression(
        l1_ratio=1, solver="newton-cd", max_iter=1000, class_weight="balanced", random_state=seed
    )
    return make_pipeline(StandardScaler(), regression).fit(pooled, positive)
