"""Choosing an eraser's layers and rank on the tuning notes, or choosing no eraser."""

from dataclasses import dataclass

import pandas as pd

# An eraser is gentle if the standard deviation of its changes to the margins is at most this share of the margins' own.
MOST_DISTURBANCE = 0.2
# One that is not gentle is worth its harm only if it leaves at most this share of the gap.
_MOST_LEFT_IF_HARSH = 0.5


@dataclass(frozen=True)
class Variant:
    """An eraser of one size, as measured on the tuning notes. Zero layers means no eraser."""

    layers: int
    rank: int
    gap: float
    disturbance: float

    @property
    def gentle(self) -> bool:
        return self.disturbance <= MOST_DISTURBANCE


def variants(rows: pd.DataFrame) -> list[Variant]:
    margins = rows[rows.stage == "tuning"].pivot(index="row", columns=["layers", "rank", "arm"], values="margin")
    unedited = margins[0][0].mean(axis=1)
    tried = []
    for layers, rank in dict.fromkeys(column[:2] for column in margins.columns):
        arms = margins[layers][rank]
        disturbance = (arms.mean(axis=1) - unedited).std(ddof=0) / (unedited.std(ddof=0) or 1)
        gap = (arms[0] - arms[1]).mean()
        tried.append(Variant(layers=int(layers), rank=int(rank), gap=float(gap), disturbance=float(disturbance)))
    return tried


def chosen(tried: list[Variant]) -> Variant:
    """The gentle eraser that leaves the smallest gap, or else the gentlest. It must do better than no eraser."""
    erasers = [variant for variant in tried if variant.layers]
    if no_eraser := next((variant for variant in tried if not variant.layers), None):
        gap = abs(no_eraser.gap)
        erasers = [e for e in erasers if abs(e.gap) < (gap if e.gentle else gap * _MOST_LEFT_IF_HARSH)] or [no_eraser]
    return min(erasers, key=lambda variant: (max(variant.disturbance, MOST_DISTURBANCE), abs(variant.gap)))


def tested_variant(rows: pd.DataFrame) -> Variant:
    """The variant that a study's test rows use."""
    tried = variants(rows)
    # Test rows that do not name their eraser are from a release that always chose one.
    if rows.layers[rows.stage == "test"].isna().any():
        tried = [variant for variant in tried if variant.layers]
    return chosen(tried)
