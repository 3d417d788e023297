"""Which tokens of two versions of a prompt correspond, where the versions can differ in length."""

from difflib import SequenceMatcher

from clinaudit.model.answers import Ids
from clinaudit.model.engine.prefix_tree import shared_length
from clinaudit.model.prompts import Prompt


def aligned(first: Prompt, second: Prompt) -> tuple[dict[int, int], dict[int, int]]:
    """The second prompt's position for each of the first's outside the mention, and for each outside the note.

    A mention is a run of tokens that differ, and the token after it.
    The opening that both share is left out, since its residuals are the same. The answers' stems are in.
    """
    start = shared_length(first.ids, second.ids)
    stems = (-1,) * len(first.answers.stems)
    outside_mention, outside_note = {}, {}
    for in_first, in_second, length in _matches(first.ids[start:] + stems, second.ids[start:] + stems):
        for step in range(length):
            position, other = start + in_first + step, start + in_second + step
            if position >= first.note_positions.stop:
                outside_note[position] = other
            if step or position >= first.note_positions.stop:
                outside_mention[position] = other
    return outside_mention, outside_note


def _matches(one: Ids, other: Ids) -> list[tuple[int, int, int]]:
    """Where each run of equal tokens starts in both, and its length."""
    # The shared end is set aside first, since difflib's time grows with the length squared.
    tail = shared_length(one[::-1], other[::-1])
    one, other = one[: len(one) - tail], other[: len(other) - tail]
    *blocks, _ = SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    return [*blocks, (len(one), len(other), tail)]
