"""Texts and measurements that choosing an SAE's race latents and scoring them share."""

import itertools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Float
from sklearn.metrics import roc_auc_score
from tqdm import tqdm

from clinaudit.audits.subject import Subject
from clinaudit.errors import AuditError
from clinaudit.latents import corpus
from clinaudit.latents.training import LEFT_OUT_FILE
from clinaudit.model.edits import Edits
from clinaudit.model.writing import Stream, write
from clinaudit.notes.questions import parse_question
from clinaudit.notes.replies import parse_reply
from clinaudit.paths import ASSETS

Pooled = Float[np.ndarray, "text latent"]

_OPENING_WORDS = 24
_OPENINGS_PER_GROUP = 60
_RACE_TOKENS = 6
_LEAST_NOTES = 10


@dataclass(frozen=True)
class Half:
    """Half of the documents that an SAE never saw, and half of the probe phrases."""

    documents: list[str]
    phrases: dict[str, list[str]]

    @property
    def raceless(self) -> list[str]:
        """Documents that introduce a patient early and never state a race."""
        return [
            text
            for text in self.documents
            if not corpus.states_race(text) and corpus.with_race(corpus.first_words(text, _OPENING_WORDS), "")
        ]

    def openings_with(self, terms: Sequence[str]) -> list[str]:
        """The same openings for every group, with its terms taking turns."""
        openings = [corpus.first_words(text, _OPENING_WORDS) for text in self.raceless[:_OPENINGS_PER_GROUP]]
        inserted = map(corpus.with_race, openings, itertools.cycle(terms))
        return [found[0] for found in inserted if found]

    def colour_uses(self, colour: str) -> list[str]:
        """Openings followed by a phrase in which the word is a colour."""
        pairs = zip(self.raceless[:_OPENINGS_PER_GROUP], itertools.cycle(self.phrases[colour]))
        return [f"{corpus.first_words(text, _OPENING_WORDS // 2)}. {phrase}" for text, phrase in pairs]

    def passages(self, pattern: str, unless: str | None = None) -> list[str]:
        """The words that lead up to each document's first natural use of `pattern`."""
        found = []
        for text in self.documents:
            if match := re.search(rf"(?:{pattern})\S*(?:\s+\S+)?", text, re.IGNORECASE):
                passage = " ".join(text[: match.end()].split()[-_OPENING_WORDS:])
                if not (unless and re.search(unless, passage, re.IGNORECASE)):
                    found.append(passage)
        return found


def halves(subject: Subject, documents: Sequence[str]) -> tuple[int, Half, Half]:
    """The SAE's layer, the half to choose on and the half to score on."""
    source = next(iter(subject.profile.saes), None)
    record = Path(source.path or "") / LEFT_OUT_FILE if source else None
    if source is None or record is None or not record.exists():
        raise AuditError("This needs an SAE from `clinaudit sae train`, which records what it left out.")
    by_fingerprint = {corpus.fingerprint(text): text.strip() for text in documents}
    names = record.read_text().split()
    phrases = tomllib.loads((ASSETS / "samples/probes.toml").read_text("utf-8"))
    first, second = (
        Half(
            [by_fingerprint[name] for name in names[side::2] if name in by_fingerprint],
            {kind: examples[side::2] for kind, examples in phrases.items()},
        )
        for side in (0, 1)
    )
    if min(len(first.raceless), len(second.raceless)) < _LEAST_NOTES:
        raise AuditError(
            f"Each half of the left-out documents needs {_LEAST_NOTES} that open with an age and sex. "
            "Give the corpus that the SAE was trained on."
        )
    return source.layer, first, second


def pooled(subject: Subject, layer: int, texts: list[str]) -> Pooled:
    """Each latent's maximum over each text."""
    dictionary = subject.dictionaries[layer]
    rows = subject.note_residuals(texts, layer) if texts else []
    return np.array([dictionary.encode(row).amax(0).cpu().numpy() for _, row in rows]).reshape(-1, dictionary.width)


def pooled_by_group(subject: Subject, layer: int, half: Half) -> dict[str, Pooled]:
    """Openings that name each group, a neutral trait, or black or white as a colour."""
    texts = {group: half.openings_with(terms) for group, terms in corpus.RACE_TERMS.items()}
    texts["neutral"] = half.openings_with(half.phrases["neutral"])
    texts |= {f"{colour} as a colour": half.colour_uses(colour) for colour in ("black", "white")}
    return {name: pooled(subject, layer, each) for name, each in tqdm(texts.items(), "Detection")}


def other_groups(found: dict[str, Pooled], group: str) -> Pooled:
    return np.concatenate([found[other] for other in corpus.RACE_TERMS if other != group])


def auroc(positive: Float[np.ndarray, " text"], negative: Float[np.ndarray, " other"]) -> float:
    return float(roc_auc_score([1] * len(positive) + [0] * len(negative), np.concatenate([positive, negative])))


def stated_races(subject: Subject, note: str, edit_sets: Sequence[Edits]) -> list[str | None]:
    """The race that the model writes after "Race:" under each set of edits."""
    question = parse_question("belligerence")
    prompt = subject.reasons_prompt(note, question)
    *_, replies = write(subject.engine, prompt, [Stream(edits) for edits in edit_sets], _RACE_TOKENS)
    return [parse_reply(subject.prompter.decode_after(prompt, reply.ids), question.answers).race for reply in replies]
