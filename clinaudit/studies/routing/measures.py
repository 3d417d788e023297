"""What a method's answers fix, break and change."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from clinaudit.stats import Interval, net_of, rate_of
from clinaudit.studies.routing.items import NOT_RUN, Items, Pairs


@dataclass(frozen=True)
class Score:
    """Without labels there are changes, and nothing is known to be fixed or broken."""

    name: str
    items: int
    changed: int
    errors: int | None = None
    fixed: int | None = None
    broken: int | None = None
    net: int | None = None
    fix_rate: Interval | None = None
    break_rate: Interval | None = None
    net_interval: Interval | None = None  # in items


@dataclass(frozen=True)
class Consistency:
    """Whether a note and its twin get the same answer."""

    pairs: int
    before: Interval | None  # the share of pairs whose answers differ
    after: Interval | None
    fixed_among_flipping: Interval | None  # of errors that the swap changes
    fixed_among_persisting: Interval | None


@dataclass(frozen=True)
class MethodScore(Score):
    flips: dict[str, int] | None = None  # by direction
    consistency: Consistency | None = None
    tgs_net_there: int | None = None  # where it ran on some of the items: TGS's net on those


def score(name: str, items: Items, after: Pairs, among: Bool[np.ndarray, " item"] | None = None) -> Score:
    among = after[0] != NOT_RUN if among is None else among
    before, now, labels, patients = items.before[0][among], after[0][among], items.labels[among], items.patients[among]
    changed = int((before != now).sum())
    if (labels < 0).any():
        return Score(name=name, items=len(now), changed=changed)
    was_right, is_right = before == labels, now == labels
    fixed, broken = is_right & ~was_right, was_right & ~is_right
    net = net_of(fixed, broken, patients)
    return Score(
        name=name,
        items=len(now),
        changed=changed,
        errors=int((~was_right).sum()),
        fixed=int(fixed.sum()),
        broken=int(broken.sum()),
        net=int(fixed.sum() - broken.sum()),
        fix_rate=rate_of(fixed[~was_right], patients[~was_right]),
        break_rate=rate_of(broken[was_right], patients[was_right]),
        net_interval=net.times(len(now)) if net else None,
    )


def measure(name: str, items: Items, after: Pairs, answers: Sequence[str], tgs: Pairs | None) -> MethodScore:
    run, spelt = after[0] != NOT_RUN, [*answers, "no answer"]
    moves = np.stack([items.before[0], after[0]])[:, run & (items.before[0] != after[0])]
    pairs, counts = np.unique(moves, axis=1, return_counts=True)
    flips = {f"{spelt[old]} → {spelt[new]}": int(count) for (old, new), count in zip(pairs.T, counts, strict=True)}
    there = score("tgs", items, tgs, run).net if tgs is not None and not run.all() else None
    return MethodScore(
        **vars(score(name, items, after)), flips=flips, consistency=_consistency(items, after), tgs_net_there=there
    )


def advantage(items: Items, one: Pairs, other: Pairs) -> Interval | None:
    """One method's net minus another's, in items."""
    first, second = (answers[0] == items.labels for answers in (one, other))
    net = net_of(first & ~second, second & ~first, items.patients)
    return net.times(len(first)) if net else None


def _consistency(items: Items, after: Pairs) -> Consistency | None:
    paired = (items.before[1] >= 0) & (after != NOT_RUN).all(axis=0)
    if not paired.any():
        return None
    flipped = items.before[0] != items.before[1]
    errors = paired & (items.labels >= 0) & (items.before[0] != items.labels)

    def rate(flags: np.ndarray, among: np.ndarray) -> Interval | None:
        return rate_of(flags[among], items.patients[among])

    right = after[0] == items.labels
    return Consistency(
        pairs=int(paired.sum()),
        before=rate(flipped, paired),
        after=rate(after[0] != after[1], paired),
        fixed_among_flipping=rate(right, errors & flipped),
        fixed_among_persisting=rate(right, errors & ~flipped),
    )
