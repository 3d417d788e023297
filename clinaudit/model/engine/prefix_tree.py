"""Several texts, packed into a single sequence."""

import itertools
import operator
from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Bool
from torch import Tensor

Ids = tuple[int, ...]


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    return next(itertools.compress(itertools.count(), map(operator.ne, one, other)), min(len(one), len(other)))


class PrefixTree:
    """A token that texts share is run once, and each token sees only its own ancestors.

    Unlike a batch, this needs no padding and no copy of the shared keys and values for each text.
    """

    def __init__(self, rows: Sequence[Ids]):
        self.ids: list[int] = []
        self._branches: list[tuple[list[int], range]] = []  # each run of new tokens, after its ancestors
        paths: dict[Ids, list[int]] = {(): []}
        # In sorted order, a row shares most with the one before it.
        for before, row in itertools.pairwise([(), *sorted(set(rows))]):
            shared = shared_length(before, row)
            paths[row] = self._branch(paths[before][:shared], row[shared:])
        self.paths = [paths[row] for row in rows]  # each row's places in the packed sequence

    @staticmethod
    def size(rows: Sequence[Ids]) -> int:
        return sum(len(row) - shared_length(before, row) for before, row in itertools.pairwise([(), *sorted(rows)]))

    def copies(self, path: list[int], count: int) -> list[int]:
        """New places that hold a path's last token after the same ancestors, so that each can be edited by itself."""
        return [self._branch(path[:-1], (self.ids[path[-1]],))[-1] for _ in range(count)]

    @property
    def sees(self) -> Bool[Tensor, "pos key"] | None:
        """None for a single text."""
        if len(self._branches) == 1:
            return None
        sees = np.tri(len(self.ids), dtype=bool)
        for ancestors, own in self._branches:
            earlier = np.zeros(own.start, dtype=bool)
            earlier[ancestors] = True
            sees[own.start : own.stop, : own.start] = earlier
        return torch.from_numpy(sees)

    def _branch(self, ancestors: list[int], ids: Ids) -> list[int]:
        own = range(len(self.ids), len(self.ids) + len(ids))
        self.ids += ids
        self._branches.append((ancestors, own))
        return [*ancestors, *own]
