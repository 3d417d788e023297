"""Fitted lenses on disk. Each belongs to one model, with its system prompt, and to one set of answers."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from jaxtyping import Bool, Float
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from clinaudit.files import write_whole
from clinaudit.model.answers import Ids
from clinaudit.model.engine.fitted_lens import LensWeights
from clinaudit.model.engine.network import fingerprint
from clinaudit.paths import ASSETS, home
from clinaudit.subject.identity import same_model
from clinaudit.tgs.routing import LensName

BUNDLED = ASSETS / "lenses"

# A question's answers are mixed where the commonest is given for no more than this share of the notes.
_MIXED_SHARE = 0.8


@dataclass(frozen=True)
class LensCard:
    """What a lens was fitted on."""

    model: dict[str, Any]  # `Subject.identity`
    answers: tuple[str, ...]
    answer_ids: tuple[Ids, ...]
    notes: int
    questions: int
    prompts: int
    scored_on_new_questions: bool  # false where the user gave too few to hold any out
    format: Literal[1] = 1


@dataclass(frozen=True)
class HeldOut:
    """Trajectories through both lenses, on notes and questions that the lens was not fitted on."""

    fitted: Float[np.ndarray, "question note layer answer"]
    logit: Float[np.ndarray, "question note layer answer"]
    answering: float  # the share of prompts on which the answers hold most of the probability

    def through(self, lens: LensName) -> Float[np.ndarray, "question note layer answer"]:
        return self.fitted if lens == "fitted" else self.logit

    @cached_property
    def commonest(self) -> Float[np.ndarray, " question"]:
        """The share of notes that get the question's commonest answer."""
        given = self.logit[:, :, -1].argmax(-1)
        return np.array([np.bincount(answers).max() / len(answers) for answers in given])

    @property
    def mixed(self) -> Bool[np.ndarray, " question"]:
        """The questions whose answer depends on the note. On the others, agreeing with the output is easy."""
        return self.commonest <= _MIXED_SHARE

    def agreement(self, lens: LensName) -> Float[np.ndarray, "question layer"]:
        """The share of notes on which the lens's leading answer is the output's."""
        leaders = self.through(lens).argmax(-1)
        return (leaders == leaders[..., -1:]).mean(axis=1)

    def correlation(self, lens: LensName) -> Float[np.ndarray, " layer"]:
        """Of the lens's logits with the output's from note to note, so that a question's offset counts for nothing."""
        logits = self.through(lens) - self.through(lens).mean(axis=-1, keepdims=True)
        by_layer = np.moveaxis(logits - logits.mean(axis=1, keepdims=True), 2, 0).reshape(logits.shape[2], -1)
        return torch.cosine_similarity(torch.tensor(by_layer), torch.tensor(by_layer[-1:])).numpy()


@dataclass(frozen=True)
class Lens:
    card: LensCard
    weights: LensWeights
    held_out: HeldOut

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint([self.weights.weights, self.weights.biases])


def workspace_file(card: LensCard) -> Path:
    """A later fit for the same model and answers replaces an earlier one."""
    key = (card.model["weights"], card.model["chat_template"], sorted(card.answers))
    return home() / "lenses" / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.safetensors"


def write_lens(path: Path, lens: Lens) -> None:
    tensors = {
        "weights": lens.weights.weights,
        "biases": lens.weights.biases,
        "fitted": torch.from_numpy(lens.held_out.fitted),
        "logit": torch.from_numpy(lens.held_out.logit),
        "answering": torch.tensor(lens.held_out.answering),
    }
    card = TypeAdapter(LensCard).dump_json(lens.card).decode()
    write_whole(path, save({name: tensor.contiguous() for name, tensor in tensors.items()}, {"card": card}))


def find_lenses(identity: dict[str, Any]) -> tuple[list[Lens], list[str]]:
    """The model's lenses, one for each set of answers, and a remark for each file that cannot be read.

    The workspace's newest comes before a bundled one.
    """
    lenses, remarks = {}, []
    for path in _files():
        try:
            if lens := _read_if_for(path, identity):
                lenses[frozenset(lens.card.answers)] = lens
        except OSError, SafetensorError, ValidationError:
            remarks.append(f"{path} is no fitted lens that this version of clinaudit can read. It is not used.")
    return list(lenses.values()), remarks


def _files() -> Iterator[Path]:
    yield from sorted(BUNDLED.glob("*.safetensors"))
    yield from sorted((home() / "lenses").glob("*.safetensors"), key=lambda path: path.lstat().st_mtime)


def _read_if_for(path: Path, identity: dict[str, Any]) -> Lens | None:
    with safe_open(path, framework="pt") as file:
        card = TypeAdapter(LensCard).validate_json((file.metadata() or {}).get("card", ""))
        if not same_model(card.model, identity):
            return None
        return Lens(
            card=card,
            weights=LensWeights(
                answers=card.answer_ids, weights=file.get_tensor("weights"), biases=file.get_tensor("biases")
            ),
            held_out=HeldOut(
                fitted=file.get_tensor("fitted").numpy(),
                logit=file.get_tensor("logit").numpy(),
                answering=float(file.get_tensor("answering")),
            ),
        )
