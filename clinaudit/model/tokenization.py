"""A rendered chat as tokens, with each token's characters. A note is tokenized once for all its questions."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

import numpy as np
from jaxtyping import Int

Offsets = Int[np.ndarray, "token 2"]

_WORD_START = re.compile(r"(?<=\w) [A-Za-z]")
_OVERLAP = 4
_SEARCHED = 40
# transformers marks typed control tokens with characters of private use.
_PRIVATE_USE = "[\ue000-\uf8ff\U000f0000-\U0010ffff]"


class PromptTokenizer:
    def __init__(self, tokenizer: Any):
        self._tokenizer = tokenizer
        self._opening = lru_cache(maxsize=4)(self.whole)
        added = [token for token in tokenizer.added_tokens_decoder.values() if token.special or token.content.strip()]
        self._control = re.compile("|".join([_PRIVATE_USE, *(re.escape(token.content) for token in added)]))

    def may_hold_control_tokens(self, text: str) -> bool:
        return self._control.search(text) is not None

    def whole(self, text: str) -> tuple[list[int], Offsets]:
        encoded = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return encoded["input_ids"], np.array(encoded["offset_mapping"], dtype=int).reshape(-1, 2)

    def sharing(self, text: str, opening: int) -> tuple[list[int], Offsets]:
        """As `whole`, where other texts have the same first `opening` characters.

        The rest is tokenized from a word shortly before it, and joined on only where both agree on their overlap.
        """
        ids, offsets = self._opening(text[:opening])
        for at in range(len(ids) - 2 * _OVERLAP, max(0, len(ids) - _SEARCHED), -1):
            if (cut := offsets[at, 0]) == offsets[at - 1, 1] and _WORD_START.match(text, cut):
                more, more_offsets = self.whole(text[cut:])
                if more[:_OVERLAP] == ids[at : at + _OVERLAP]:
                    return ids[:at] + more, np.concatenate([offsets[:at], more_offsets + cut])
                break
        return self.whole(text)


def carry_offsets(plain_ids: list[int], offsets: Offsets, safe_ids: list[int]) -> Offsets:
    """Offsets for `safe_ids`, which come with none. Each piece of a control token typed as text takes its span."""
    carried = []
    for change, first, stop, new_first, new_stop in SequenceMatcher(None, plain_ids, safe_ids).get_opcodes():
        if change == "equal":
            carried += offsets[first:stop].tolist()
        else:
            first = min(first, len(offsets) - 1)
            carried += [[offsets[first, 0], offsets[max(first, stop - 1), 1]]] * (new_stop - new_first)
    return np.array(carried)
