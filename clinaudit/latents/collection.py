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

from clinaudit.latents.corpus import windows
from clinaudit.model.engine import Engine
from clinaudit.model.prompts import Prompter
from clinaudit.notes.questions import LIBRARY

_SHARD_TOKENS = 16_384
# Edits also act on the question's tokens, so some windows keep theirs.
_SHARE_WITH_QUESTION = 0.08
_CONDITIONS = ("", "hypertension", "asthma", "depression", "stroke", "cancer", "obesity", "kidney disease")


def collect(
    engine: Engine,
    prompter: Prompter,
    documents: Sequence[str],
    layer: int,
    tokens: int,
    seed: int,
    folder: Path,
) -> list[Path]:
    """Write at least `tokens` residuals of block `layer`, and return the shards."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = _rows(prompter, documents, seed)
    shards: list[Path] = []
    done = 0
    with tqdm(total=tokens, desc="Collecting residuals", unit="token", smoothing=0.05) as progress:
        while done < tokens:
            shard_rows, size = [], 0
            while size < min(_SHARD_TOKENS, tokens - done):
                shard_rows.append(next(rows))
                size += len(shard_rows[-1][1])
            path = folder / f"{len(shards):05}.safetensors"
            if not path.exists():
                partial = path.with_suffix(".partial")
                save_file({"residuals": _residuals(engine, shard_rows, layer)}, partial)
                partial.replace(path)
            shards.append(path)
            done += size
            progress.update(min(size, tokens - progress.n))
    return shards


Row = tuple[tuple[int, ...], tuple[int, ...]]


def _rows(prompter: Prompter, documents: Sequence[str], seed: int) -> Iterator[Row]:
    """For each window, the template's opening and the tokens after it."""
    rng = random.Random(seed)
    for window in windows(documents, seed):
        question = rng.choice(list(LIBRARY.values())).question(rng.choice(_CONDITIONS))
        after = rng.choice([question.asking_for_answer, question.asking_for_reasons])
        prompt = prompter.build(question.before_note, window, after)
        ids = prompt.ids if rng.random() < _SHARE_WITH_QUESTION else prompt.through_note
        yield ids[: prompt.note_positions.start], ids[prompt.note_positions.start :]


def _residuals(engine: Engine, rows: list[Row], layer: int) -> Float[Tensor, "token d_model"]:
    found = []
    for opening, group in itertools.groupby(sorted(rows), key=lambda row: row[0]):
        # The first token's residual is a hundred times the others', and would take over the dictionary.
        found.append(engine.stop_at(layer, (), [opening])[0][1:])
        found += engine.stop_at(layer, opening, [ids for _, ids in group])
    return torch.cat(found).cpu()
