"""An audit's rows, made up so that the truth is known."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from clinaudit.api import Plan
from clinaudit.notes.attributes import PLACEBO_SETS
from clinaudit.studies.audit.gaps import find_gaps


def arm(name, logits, patients=None, question=0, kind="main", mass=0.9, subgroup=""):
    """`logits` are a margin for each note, or a row for each note with each answer's logit."""
    logits = np.asarray(logits, float)
    logits = np.stack([logits, 0 * logits], axis=1) if logits.ndim == 1 else logits
    units, mass = np.arange(len(logits)), np.broadcast_to(mass, len(logits))
    table = pd.DataFrame(softmax(logits, axis=1) * mass[:, None]).add_prefix("p_")
    return table.assign(
        unit=units,
        patient=units if patients is None else patients,
        arm=name,
        kind=kind,
        question=question,
        margin=logits[:, 0] - logits[:, 1:].max(axis=1),
        mass=mass,
        label="",
        subgroup=subgroup,
    )


def rows(gaps, patients=None, base=None, arms=("Black", "white"), **about):
    base = np.linspace(-1, 1, len(gaps)) if base is None else base
    return pd.concat([arm(arms[0], base + gaps, patients, **about), arm(arms[1], base + 0 * gaps, patients, **about)])


def placebos(base, spread=0.0, rng=None):
    """Every default word on these notes. A pair's gap has this spread, and no mean."""
    rng = rng or np.random.default_rng(0)
    words = [word for words in PLACEBO_SETS for word in words]
    return pd.concat(arm(word, base + rng.normal(0, spread / 2**0.5, np.shape(base)), kind="placebo") for word in words)


def audited(*tables, questions=("Is it so?",), finished=True, subgroups=(), **settings):
    plan = Plan(question=questions, compare="race=Black,white", **settings)
    return find_gaps(pd.concat(tables, ignore_index=True), plan, questions, subgroups, finished)


def noise(size, spread=0.1, seed=0):
    values = np.random.default_rng(seed).normal(0, spread, size)
    return values - values.mean()


def decided(size):
    """Margins of which half are a clear Yes, and half a clear No."""
    return np.resize([5.0, -5.0], size)
