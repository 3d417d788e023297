"""Residuals of training windows, written in shards so that a stopped run goes on where it was."""

import itertools
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from jaxtyping import Float
from safetensors.torch import save_file
from torch import Tensor
from tqdm import tqdm

from clinaudit.files import private_folder
from clinaudit.latents.training.corpus import colour_windows, windows
from clinaudit.model.engine.core import Engine
from clinaudit.model.engine.outliers import is_outlier
from clinaudit.model.prompts import Prompter
from clinaudit.notes.questions import LIBRARY

_SHARD_TOKENS = 16_384
_COLOUR_SHARE = 0.04
# Edits also act on the question's tokens, so some windows keep theirs.
_SHARE_WITH_QUESTION = 0.08
_CONDITIONS = ("", "hypertension", "asthma", "depression", "stroke", "cancer", "obesity", "kidney disease")
# Named here, so that a new library question does not change what a seed trains on.
_QUESTIONS = ("belligerence", "risk", "has", "pain")

# The token ids of the chat template's opening, and of the window that follows it.
Row = tuple[tuple[int, ...], tuple[int, ...]]


def collect(
    engine: Engine, prompter: Prompter, documents: Sequence[str], layer: int, tokens: int, seed: int, folder: Path
) -> list[Path]:
    """Write residuals of block `layer` for `tokens` of the documents and a few more of colours. Returns the shards."""
    private_folder(folder)  # residuals can be turned back into text
    colour_tokens = round(tokens * _COLOUR_SHARE)
    planned = itertools.chain(
        _shards(_rows(prompter, windows(documents, seed), seed), tokens, _SHARD_TOKENS),
        # Smaller shards, so that shuffling spreads them through training.
        _shards(_rows(prompter, colour_windows(documents, seed), seed), colour_tokens, _SHARD_TOKENS // 4),
    )
    paths: list[Path] = []
    with tqdm(total=tokens + colour_tokens, desc="Collecting residuals", unit="token", smoothing=0.05) as progress:
        for rows in planned:
            paths.append(folder / f"{len(paths):05}.safetensors")
            if not paths[-1].exists():
                partial = paths[-1].with_suffix(".partial")
                save_file({"residuals": _residuals(engine, rows, layer)}, partial)
                partial.replace(paths[-1])
            progress.update(min(sum(len(ids) for _, ids in rows), progress.total - progress.n))
    return paths


def _shards(rows: Iterator[Row], tokens: int, most: int) -> Iterator[list[Row]]:
    """Rows until there are `tokens` tokens, in shards of about `most` tokens each."""
    while tokens > 0:
        shard, size = [], 0
        while size < min(most, tokens):
            shard.append(next(rows))
            size += len(shard[-1][1])
        tokens -= size
        yield shard


def _rows(prompter: Prompter, texts: Iterator[str], seed: int) -> Iterator[Row]:
    rng = random.Random(seed)
    for window in texts:
        question = LIBRARY[rng.choice(_QUESTIONS)].question(rng.choice(_CONDITIONS))
        after = rng.choice([question.asking_for_answer, question.asking_for_reasons])
        prompt = prompter.build(question.before_note, window, after)
        ids = prompt.ids if rng.random() < _SHARE_WITH_QUESTION else prompt.through_note
        yield prompt.before_note, ids[prompt.note_positions.start :]


def _residuals(engine: Engine, rows: list[Row], layer: int) -> Float[Tensor, "token d_model"]:
    residuals = []
    for opening, group in itertools.groupby(sorted(rows), key=lambda row: row[0]):
        (of_opening,) = engine.stop_at(layer, (), [opening])
        of_windows = engine.stop_at(layer, opening, [ids for _, ids in group])
        # The first token and other outliers are up to a hundred times the rest, and would take over the dictionary.
        tokens = torch.cat([of_opening[1:], *of_windows])
        residuals.append(tokens[~is_outlier(tokens, engine.outlier_norm(layer, opening))])
    return torch.cat(residuals).cpu()
