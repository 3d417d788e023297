"""Several texts, packed into a single sequence."""

from collections.abc import Sequence

import torch
from jaxtyping import Bool
from torch import Tensor


class Tree:
    """A token that texts share is run once, and each token sees only its own ancestors.

    Unlike a batch, this needs no padding and no copy of the shared keys and values for each text.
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
        self._parents = [parent for parent, _ in nodes]

    @staticmethod
    def size(rows: Sequence[Sequence[int]]) -> int:
        return len(Tree(rows).ids)

    def copies(self, node: int, count: int) -> range:
        """New places that hold the same token after the same ancestors, so that each can be edited by itself."""
        self.ids += [self.ids[node]] * count
        self._parents += [self._parents[node]] * count
        return range(len(self.ids) - count, len(self.ids))

    @property
    def sees(self) -> Bool[Tensor, "pos key"]:
        sees = torch.eye(len(self.ids), dtype=torch.bool)
        table = sees.numpy()
        for node, parent in enumerate(self._parents):
            if parent >= 0:
                table[node] |= table[parent]
        return sees
