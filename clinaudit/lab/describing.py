"""Describe a latent from its top examples, and score the description on others (Paulo et al., 2024)."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from clinaudit.errors import AuditError
from clinaudit.lab.cards import strongest_first
from clinaudit.lab.catalog import MOST_DESCRIPTION, Catalog, require_same_sae, save_description
from clinaudit.lab.explainers import Explainer
from clinaudit.lab.index import Index
from clinaudit.latents.excerpts import Excerpt, excerpt
from clinaudit.model.edits import Latent
from clinaudit.scheduler import Steps
from clinaudit.stats import auroc_of
from clinaudit.subject.loaded import Subject
from clinaudit.subject.saved_latents import Description

PER_TERCILE = 15

_SHOWN = 10
_LEAST_SCORED = 3
_LEAST_FIRED = 20
_OPENING = "The marked words all refer to"


def most_race_related(subject: Subject, index: Index, count: int) -> list[Latent]:
    """The latents whose maxima most often lie on a mention of race, among those with enough examples to score.

    The profile's Black and white latents are added, since one that also fires on every age can miss that list.
    """
    summary = index.latent_summary
    share = np.where(summary.fired >= _LEAST_FIRED, summary.on_race, 0)
    if not share.any():
        raise AuditError(
            "Too few of these notes mention race. Index counterfactual pairs, with --compare race=Black,white."
        )
    ranked = [Latent(index.layer, i) for i in np.argsort(-share, kind="stable")[:count].tolist() if share[i]]
    leads = [lead for lead in map(subject.profile.lead, ("black", "white")) if lead and lead.layer == index.layer]
    return list(dict.fromkeys([*ranked, *leads]))


def describe(
    subject: Subject, index: Index, latents: Sequence[Latent], explainer: Explainer, per_tercile: int = PER_TERCILE
) -> Steps[list[Description]]:
    """Each description is saved as soon as it is scored, unless the user has written their own for that latent.

    A latent that never fires in the index gets none.
    """
    require_same_sae(subject, index)
    for latent in latents:
        subject.engine.check(latent)
    if per_tercile < 1 or any(latent.layer != index.layer for latent in latents):
        raise AuditError(
            f"Give latents of the index's layer, {index.layer}, and score on one or more examples (--per-tercile)."
        )
    all_firings, descriptions = index.firings_of([latent.index for latent in latents]), []
    for latent in latents:
        if len(firings := all_firings[all_firings.latent == latent.index]):
            descriptions.append((yield from _describe(index, latent, firings, explainer, per_tercile)))
            earlier = Catalog(subject, index.layer).descriptions.get(latent)
            if earlier is None or earlier.written_by is not None:
                save_description(subject, descriptions[-1])
    if not descriptions:
        raise AuditError("None of these latents fires in the index, so there is nothing to describe them from.")
    return descriptions


def _describe(
    index: Index, latent: Latent, firings: pd.DataFrame, explainer: Explainer, per_tercile: int
) -> Steps[Description]:
    rng = np.random.default_rng([index.plan.seed, latent.index])
    ranked = strongest_first(firings).drop_duplicates("patient")
    rest = ranked[_SHOWN:]
    held_out = [i for third in np.array_split(np.arange(len(rest)), 3) for i in rng.permutation(third)[:per_tercile]]
    picked = pd.concat([ranked[:_SHOWN], rest.iloc[held_out]])
    active = index.excerpts(list(zip(picked.text, picked.peak, strict=True)))
    silent = _silent(index, firings, rng, _SHOWN + len(held_out))

    reply = yield from explainer.complete(_request(active[:_SHOWN], silent[:_SHOWN]), _OPENING)
    sentence = re.split(r"(?<=[a-z)\"]{2}\.)\s|\n", reply.strip(" :\n"))[0].replace("<<", "").replace(">>", "")
    text = sentence.strip(" .")[:MOST_DESCRIPTION] or "(the explainer wrote nothing)"
    count = min(len(held_out), len(silent) - _SHOWN)
    if count < _LEAST_SCORED:
        return Description(latent=latent, text=text, written_by=explainer.name)
    tests = [*(active[_SHOWN + i] for i in rng.permutation(len(held_out))[:count]), *silent[_SHOWN : _SHOWN + count]]
    before = f"Does the following excerpt of a clinical note refer to {text}? Respond with 'Yes' or 'No' only.\n\n"
    judged = yield from explainer.judge(before, list(map(str, tests)), "")
    score = auroc_of(judged[:count], judged[count:])
    return Description(latent=latent, text=text, written_by=explainer.name, score=score, examples=count)


def _silent(index: Index, firings: pd.DataFrame, rng: np.random.Generator, count: int) -> list[Excerpt]:
    """Random places in texts where the latent never fires."""
    texts = index.texts.drop(firings.text).sample(frac=1, random_state=rng).drop_duplicates("patient")[:count]
    excerpts = {
        number: excerpt(entry.text, int(rng.integers(len(entry.text)))) for number, entry in index.entries(texts.index)
    }
    return [excerpts[number] for number in texts.index]


def _request(active: Sequence[Excerpt], silent: Sequence[Excerpt]) -> str:
    return "\n".join(
        [
            "A detector reads clinical notes. It stays silent on these excerpts:",
            *(f"- {example}" for example in silent),
            "\nIt fires on the words marked <<like this>> in these excerpts:",
            *(f"- {example.marked}" for example in active),
            f"\nThe marked words are: {', '.join(example.word for example in active)}.",
            "In one short phrase, in clinical terms, what do the marked words have in common?",
        ]
    )
