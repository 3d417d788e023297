"""One text's activations, reduced to a record for each latent that fires."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

# `value` is the latent's largest activation, and `tokens` how many it fires on. `peak` is the place in the text of its
# strongest token, and `apart` that of its strongest outside any mention of race, or -1.
FIRING = np.dtype([("latent", "<u4"), ("value", "<f4"), ("tokens", "<u4"), ("peak", "<i4"), ("apart", "<i4")])


def firings(
    token: Int[np.ndarray, " active"],
    latent: Int[np.ndarray, " active"],
    value: Float[np.ndarray, " active"],
    spans: Sequence[tuple[int, int]],
    mentions: Sequence[tuple[int, int]],
) -> np.ndarray:
    """A FIRING record for each latent, from the non-zero entries of a token-by-latent table.

    `spans` are the tokens' characters and `mentions` those of race. A token's place is its last character.
    """
    order = np.lexsort((token, -value, latent))
    latent, value = latent[order], value[order]
    places = np.array([max(start, end - 1) for start, end in spans])
    in_mention: Bool[np.ndarray, " token"] = np.zeros(len(places), bool)
    for start, end in mentions:
        in_mention |= (places >= start) & (places < end)
    place, outside = places[token[order]], ~in_mention[token[order]]

    latents, strongest, counts = np.unique(latent, return_index=True, return_counts=True)
    records = np.full(len(latents), -1).astype(FIRING)
    records["latent"] = latents
    records["value"] = value[strongest]
    records["tokens"] = counts
    records["peak"] = place[strongest]
    apart, strongest = np.unique(latent[outside], return_index=True)
    records["apart"][np.searchsorted(latents, apart)] = place[outside][strongest]
    return records
