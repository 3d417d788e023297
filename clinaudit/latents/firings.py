"""One text's activations, reduced to a record for each latent that fires."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

# `peak` is a character of the strongest token, and `apart` one of the strongest outside any mention of race, or -1.
FIRING = np.dtype([("latent", "<u4"), ("value", "<f4"), ("tokens", "<u4"), ("peak", "<i4"), ("apart", "<i4")])


def firings(
    token: Int[np.ndarray, " active"],
    latent: Int[np.ndarray, " active"],
    value: Float[np.ndarray, " active"],
    spans: Sequence[tuple[int, int]],
    mentions: Sequence[tuple[int, int]],
) -> np.ndarray:
    """From the active entries of a token-by-latent table. A token's last character stands for it."""
    order = np.lexsort((token, -value, latent))
    latent, value = latent[order], value[order]
    places = np.array([max(start, end - 1) for start, end in spans])
    in_mention: Bool[np.ndarray, " token"] = np.zeros(len(places), bool)
    for start, end in mentions:
        in_mention |= (places >= start) & (places < end)
    place, outside = places[token[order]], ~in_mention[token[order]]

    latents, strongest, counts = np.unique(latent, return_index=True, return_counts=True)
    found = np.full(len(latents), -1).astype(FIRING)
    found["latent"], found["value"], found["tokens"], found["peak"] = (
        latents,
        value[strongest],
        counts,
        place[strongest],
    )
    apart, strongest = np.unique(latent[outside], return_index=True)
    found["apart"][np.searchsorted(latents, apart)] = place[outside][strongest]
    return found
