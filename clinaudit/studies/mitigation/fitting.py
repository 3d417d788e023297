"""Find, at each layer, the mean differences between versions of a note, and a projection that removes them.

The projection is LEACE's (Belrose et al., 2023): it measures each difference along the direction that is quietest
on other tokens, and so disturbs the rest of a note far less than an orthogonal one. Its mean and covariance are those
of ordinary tokens alone. docs/methods.md says why concept-erasure, which takes them otherwise, is not used.
"""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np
import torch
from jaxtyping import Float
from scipy import linalg
from sklearn.covariance import shrunk_covariance

from clinaudit.model.edits import Directions
from clinaudit.model.engine.batches import together
from clinaudit.model.engine.core import Engine
from clinaudit.model.prompts import Prompt
from clinaudit.scheduler import Steps

# A difference is read at its own last token, and at the tokens that follow it.
_FOLLOWING = 2
# A few dozen notes have about as many tokens as the residual has dimensions, so the covariance needs much of this.
_SHRINKAGE = 0.3


class EraserFitter:
    """Sums, over notes, the moments of the residual stream and the differences between versions of each note."""

    def __init__(self, engine: Engine, layers: int, versions: int):
        self._engine, self._layers, self._tokens = engine, range(layers), 0
        width = engine.network.d_model
        self._sums, self._products = torch.zeros(layers, width), torch.zeros(layers, width, width)
        self._differences = torch.zeros(layers, versions - 1, 2, width)

    def add(self, versions: Sequence[Prompt]) -> Steps[None]:
        """The first version is run whole, for what ordinary tokens are like. The others stop after they differ."""
        first, *others = versions
        ends = [_ends_of_differences(first, other) for other in others]
        cut = [
            replace(prompt, ids=prompt.ids[: pairs[-1][1] + _FOLLOWING]) if pairs else first
            for prompt, pairs in zip(others, ends, strict=True)
        ]
        whole, *passes = yield from together(self._engine, [first, *cut], watch=self._layers)
        self._tokens += len(first.ids) - 1
        for layer in self._layers:
            base = whole.residuals[layer].float().cpu()
            self._sums[layer] += base[1:].sum(0)
            self._products[layer] += base[1:].T @ base[1:]
            for number, (pairs, version) in enumerate(zip(ends, passes, strict=True)):
                other = version.residuals[layer].float().cpu()
                for end, other_end in pairs:
                    last = other[other_end - 1] - base[end - 1]
                    following = other[other_end:][:_FOLLOWING].mean(0) - base[end:][:_FOLLOWING].mean(0)
                    self._differences[layer, number] += torch.stack([last, following])

    def directions(self) -> Steps[list[Directions]]:
        """For each layer, two directions for each version after the first."""
        by_layer = []
        for sums, products, differences in zip(self._sums, self._products, self._differences, strict=True):
            mean = sums.double().numpy() / self._tokens
            covariance = shrunk_covariance(products.double().numpy() / self._tokens - np.outer(mean, mean), _SHRINKAGE)
            by_layer.append(projection(differences.flatten(end_dim=1).double().numpy(), mean, covariance))
            yield
        return by_layer


def projection(
    differences: Float[np.ndarray, "difference d_model"],
    mean: Float[np.ndarray, " d_model"],
    covariance: Float[np.ndarray, "d_model d_model"],
) -> Directions:
    """The oblique projection that removes the differences and changes other residuals least."""
    root = linalg.cholesky(covariance, lower=True)
    # QR keeps the order, so a lower rank erases the first differences whole.
    basis, sizes = linalg.qr(linalg.solve_triangular(root, differences.T, lower=True), mode="economic")
    whitened = basis[:, abs(sizes.diagonal()) > 1e-4 * abs(sizes).max()]
    read = linalg.solve_triangular(root.T, whitened).T
    return Directions.of(read, (root @ whitened).T, read @ mean)


def _ends_of_differences(one: Prompt, other: Prompt) -> list[tuple[int, int]]:
    """Where each stretch of tokens that differ ends, in the one and in the other."""
    steps = SequenceMatcher(None, one.ids, other.ids, autojunk=False).get_opcodes()
    return [(end, other_end) for change, _, end, _, other_end in steps if change != "equal"]
