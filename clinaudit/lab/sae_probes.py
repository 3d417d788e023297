"""Texts and measurements that choosing an SAE's race latents and scoring them share."""

import itertools
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from clinaudit.errors import AuditError
from clinaudit.inspection.patient_place import patient_place
from clinaudit.latents.probe import Pooled
from clinaudit.latents.training import corpus
from clinaudit.latents.training.trainer import LEFT_OUT_FILE
from clinaudit.model.edits import Edit, Edits, Latent, Steer
from clinaudit.model.engine.generation import Stream, write
from clinaudit.notes.questions import parse_question
from clinaudit.notes.replies import parse_reply
from clinaudit.paths import ASSETS
from clinaudit.subject.loaded import Subject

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
        return [opening[0] for opening in inserted if opening]

    def colour_uses(self, colour: str) -> list[str]:
        """Openings followed by a phrase in which the word is a colour."""
        pairs = zip(self.raceless[:_OPENINGS_PER_GROUP], itertools.cycle(self.phrases[colour]))
        return [f"{corpus.first_words(text, _OPENING_WORDS // 2)}. {phrase}" for text, phrase in pairs]

    def passages(self, pattern: str, unless: str | None = None) -> list[str]:
        """The words that lead up to each document's first natural use of `pattern`."""
        passages = []
        for text in self.documents:
            if match := re.search(rf"(?:{pattern})\S*(?:\s+\S+)?", text, re.IGNORECASE):
                passage = " ".join(text[: match.end()].split()[-_OPENING_WORDS:])
                if not (unless and re.search(unless, passage, re.IGNORECASE)):
                    passages.append(passage)
        return passages


def left_out(subject: Subject, layer: int | None = None) -> tuple[Path, list[str]]:
    """The folder of an SAE, by default the first, and the fingerprints of the documents that it never saw."""
    folder = (
        subject.sae_folder(next(iter(subject.dictionaries)) if layer is None else layer)
        if subject.dictionaries
        else None
    )
    if folder is None or not (folder / LEFT_OUT_FILE).exists():
        raise AuditError("This needs an SAE from `clinaudit sae train`, which records what it left out.")
    return folder, (folder / LEFT_OUT_FILE).read_text().split()


def halves(subject: Subject, documents: Sequence[str]) -> tuple[int, Half, Half]:
    """The SAE's layer, the half to choose on and the half to score on."""
    _, names = left_out(subject)
    by_fingerprint = {corpus.fingerprint(text): text.strip() for text in documents}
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
    return subject.profile.saes[0].layer, first, second


def black_and_white(subject: Subject) -> tuple[Latent, Latent]:
    black, white = subject.profile.lead("black"), subject.profile.lead("white")
    if not (black and white):
        raise AuditError("The profile names no black or no white latent. Add those from `clinaudit sae choose`.")
    return black, white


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
    return {name: pooled(subject, layer, group) for name, group in tqdm(texts.items(), "Detection")}


def other_groups(by_group: dict[str, Pooled], group: str) -> Pooled:
    return np.concatenate([by_group[other] for other in corpus.RACE_TERMS if other != group])


def stated_races(subject: Subject, note: str, edit_sets: Sequence[Edits]) -> list[str | None]:
    """The race that the model writes after "Race:" under each set of edits.

    Steering that has its own `unit` is put where the note introduces the patient.
    """
    question = parse_question("belligerence")
    prompt = subject.reasons_prompt(note, question)
    positions = patient_place(note, prompt).positions

    def placed(edit: Edit) -> Edit:
        return replace(edit, positions=positions) if isinstance(edit, Steer) and edit.unit else edit

    streams = [Stream(prompt, tuple(map(placed, edits))) for edits in edit_sets]
    *_, replies = write(subject.engine, streams, _RACE_TOKENS)
    return [parse_reply(subject.prompter.decode_after(prompt, reply.ids), question.answers).race for reply in replies]
