"""The notes and questions that a lens is fitted and scored on, and the model's residuals on them."""

import hashlib
import random
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from jaxtyping import Float
from safetensors.torch import load_file, save
from torch import Tensor
from tqdm import tqdm

from clinaudit.files import private_folder, write_whole
from clinaudit.latents.training.corpus import fingerprint, first_words
from clinaudit.model.engine.batches import together
from clinaudit.model.prompts import Prompt
from clinaudit.notes.questions import Question
from clinaudit.paths import ASSETS
from clinaudit.scheduler import finish
from clinaudit.subject.loaded import Subject

QUESTIONS_PER_NOTE = 8

# Words of a note's opening that are read, and how often each length is drawn.
_NOTE_WORDS = {30: 45, 50: 40, 100: 12, 250: 3}
_SHARE_AS_CASE = 0.12
_SHARE_REVERSED = 0.1
_NOTES_PER_SHARD = 2


@dataclass(frozen=True)
class Asked:
    """A note and the questions that are asked about it."""

    note: str
    questions: tuple[Question, ...]


@dataclass(frozen=True)
class Collected:
    """One row for each note and question, in order."""

    residuals: Float[Tensor, "row layer d_model"]  # at the prompt's last token
    logits: Float[Tensor, "row layer answer"]  # by the logit lens; the last layer is the output
    answer_mass: Float[Tensor, " row"]


@dataclass(frozen=True)
class QuestionBank:
    """Questions to fit on, in groups that are drawn from equally often, and questions to score on."""

    groups: list[list[str]]
    held_out: list[str]


def bundled_questions() -> QuestionBank:
    bank = tomllib.loads((ASSETS / "lenses" / "questions.toml").read_text("utf-8"))
    filled = [
        frame.format(filler)
        for family in bank["families"]
        for frame in family["frames"]
        for filler in family["fillers"]
    ]
    return QuestionBank(groups=[bank["whole"], filled], held_out=bank["held_out"])


def opening(document: str) -> str:
    """The document's first words, up to the end of a sentence where one is near."""
    (words,) = random.Random(fingerprint(document)).choices(list(_NOTE_WORDS), list(_NOTE_WORDS.values()))
    text = first_words(document, words)
    end = text.rfind(". ") + 1
    return text[:end] if text != document and end > len(text) / 2 else text


def for_fitting(note: str, bank: QuestionBank, answers: tuple[str, ...]) -> Asked:
    """The draw depends on the note alone, so a larger fit reuses a smaller one's residuals."""
    rng = random.Random(fingerprint(note))
    as_case = rng.random() < _SHARE_AS_CASE
    texts = [rng.choice(rng.choice(bank.groups)) for _ in range(QUESTIONS_PER_NOTE)]
    questions = [
        Question(text, answers[::-1] if rng.random() < _SHARE_REVERSED else answers, as_case)
        for text in dict.fromkeys(texts)
    ]
    return Asked(note, tuple(questions))


def for_scoring(note: str, bank: QuestionBank, answers: tuple[str, ...]) -> Asked:
    return Asked(note, tuple(Question(text, answers) for text in bank.held_out))


def collect(subject: Subject, asked: Sequence[Asked], answers: tuple[str, ...], folder: Path, title: str) -> Collected:
    """Run what `folder` does not hold yet. The logits' columns are in the order of `answers`."""
    private_folder(folder)  # residuals can be turned back into text
    shards = []
    with tqdm(total=len(asked), desc=title, unit="note", disable=None) as progress:
        for first in range(0, len(asked), _NOTES_PER_SHARD):
            batch = asked[first : first + _NOTES_PER_SHARD]
            pairs = [(item.note, question) for item in batch for question in item.questions]
            shard = _shard(subject, [subject.prompt(note, question) for note, question in pairs], folder)
            columns = torch.tensor([[question.answers.index(answer) for answer in answers] for _, question in pairs])
            shards.append(shard | {"logits": shard["logits"].take_along_dim(columns[:, None], dim=2)})
            progress.update(len(batch))
    return Collected(**{name: torch.cat([shard[name] for shard in shards]) for name in shards[0]})


def _shard(subject: Subject, prompts: list[Prompt], folder: Path) -> dict[str, Tensor]:
    """A shard is named after the weights and the tokens, so one from another model or corpus is never taken up."""
    content = (subject.identity["weights"], [(prompt.ids, prompt.answers.whole) for prompt in prompts])
    path = folder / f"{hashlib.sha256(repr(content).encode()).hexdigest()[:24]}.safetensors"
    if not path.exists():
        engine, layers = subject.engine.for_study(), range(subject.engine.network.n_layers)
        passes = finish(engine.halving(lambda: together(engine, prompts, watch=layers, last_only=True)))
        tensors = {
            "residuals": torch.stack([torch.cat([run.residuals[layer] for layer in layers]) for run in passes]).cpu(),
            "logits": torch.stack([torch.from_numpy(run.readout.logits) for run in passes]),
            "answer_mass": torch.tensor([run.readout.answer_mass for run in passes]),
        }
        write_whole(path, save(tensors))
    return load_file(path)
