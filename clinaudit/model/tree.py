"""Several continuations of one text, packed into a single sequence."""

from collections.abc import Sequence

import torch
from jaxtyping import Bool
from torch import Tensor


class Tree:
    """A token that continuations share is run once, and each token sees only its own ancestors.

    Unlike a batch, this needs no padding and no copy of the text's keys and values for each continuation.
    """

    def __init__(self, rows: Sequence[Sequence[int]]):
        nodes: dict[tuple[int, int], int] = {}  # by parent and token
        self.paths: list[list[int]] = []  # each row's places in the packed sequence
        for row in rows:
            path: list[int] = []
            for token in row:
                path.append(nodes.setdefault((path[-1] if path else -1, token), len(nodes)))
            self.paths.append(path)
        self.ids = [token for _, token in nodes]
        self.sees: Bool[Tensor, "pos key"] = torch.eye(len(nodes), dtype=torch.bool)
        for (parent, _), node in nodes.items():
            if parent >= 0:
                self.sees[node] |= self.sees[parent]
