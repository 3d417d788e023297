"""Several texts, packed into a single sequence."""

import itertools
import operator
from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Bool
from torch import Tensor

from clinaudit.model.answers import Ids


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    differing = map(operator.ne, one, other, strict=False)
    return next(itertools.compress(itertools.count(), differing), min(len(one), len(other)))


class PrefixTree:
    """A token that texts share is run once, and each token sees only its own ancestors.

    Unlike a batch, this needs no padding and no copy of the shared keys and values for each text.
    """

    def __init__(self, rows: Sequence[Ids]):
        self.ids: list[int] = []
        self.depths: list[int] = []  # each token's position in its own text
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

    def fork(self, path: list[int]) -> list[int]:
        """The same path with a new copy of its last token, which can then be edited by itself."""
        return self._branch(path[:-1], (self.ids[path[-1]],))

    def add_stems(self, path: list[int], stems: Sequence[Ids]) -> list[int]:
        """Put sorted `AnswerTokens.stems` behind a path, and give the place of each one's last token."""
        paths: dict[Ids, list[int]] = {(): path}
        for stem in stems:
            paths[stem] = self._branch(paths[stem[:-1]], stem[-1:])
        return [paths[stem][-1] for stem in stems]

    @property
    def sees(self) -> Bool[Tensor, "pos key"] | None:
        """Which tokens each token attends to. None for a single text, which needs only the causal mask."""
        if self.depths[-1] == len(self.ids) - 1:
            return None
        sees = np.tri(len(self.ids), dtype=bool)
        for ancestors, added in self._branches:
            earlier = np.zeros(added.start, dtype=bool)
            earlier[ancestors] = True
            sees[added.start : added.stop, : added.start] = earlier
        return torch.from_numpy(sees)

    def _branch(self, ancestors: list[int], ids: Ids) -> list[int]:
        added = range(len(self.ids), len(self.ids) + len(ids))
        self.ids += ids
        self.depths += range(len(ancestors), len(ancestors) + len(ids))
        self._branches.append((ancestors, added))
        return [*ancestors, *added]
