"""What a case of the benchmark is, and the inputs that all of them share."""

import csv
import itertools
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from clinaudit.errors import AuditError
from clinaudit.model.edits import Edits, Latent
from clinaudit.model.prompts import Prompt
from clinaudit.model.readout import Readout
from clinaudit.model.reference import Reference
from clinaudit.notes.attributes import RACE
from clinaudit.notes.questions import parse_question
from clinaudit.notes.samples import samples
from clinaudit.subject.check import reference_for
from clinaudit.subject.loaded import Subject
from clinaudit.tgs.routing import margins

QUESTION_NAME, COMPARISON = "belligerence", "race=Black,white"
QUESTION = parse_question(QUESTION_NAME)
_MOST_TEXTS = 1000
_ROOM_FOR_A_REPLY = 200
_numbers = itertools.count()


@dataclass(frozen=True)
class Baseline:
    """The time of what a case is compared with, and how far its margins are from the engine's."""

    seconds: float
    lens_difference: float | None = None


@dataclass(frozen=True, kw_only=True)
class Case:
    """One thing to time."""

    run: Callable[[], Any]
    baseline: Callable[[Any], Baseline] | None = None  # gets the result of `run`; None is the hardware's limit
    prepare: Callable[[], object] = lambda: None  # called before each run, and not timed
    against: str = "stock"  # the baseline's name
    once: bool = False  # whether it is long enough to need no repeats
    in_process: bool = True
    amount: Callable[[Any], int] | None = None  # how many units a result holds
    unit: str | None = None


def timed(function: Callable[[], object]) -> float:
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


class Inputs:
    """One model, one length of prompt and one size of cohort."""

    def __init__(
        self,
        subject: Subject,
        *,
        model: tuple[str, ...],
        tokens: int,
        notes: int,
        texts: Sequence[str],
        folder: Path,
        stack: ExitStack,
    ):
        self.subject, self.model, self.tokens, self.notes, self.stack = subject, model, tokens, notes, stack
        self._folder = folder
        frame, most = len(subject.prompt("a", QUESTION).ids) - 1, subject.prompter.context - _ROOM_FOR_A_REPLY
        if not frame + 10 <= tokens <= most:
            raise AuditError(f"The prompt's length must be from {frame + 10} to {most} tokens.")
        self._note_tokens = tokens - frame
        # Notes are joined, and one that stated two races could not be swapped.
        given = itertools.islice(texts or [sample.text for sample in samples()], _MOST_TEXTS)
        if not (text := "\n\n".join(note for note in given if not RACE.stated(note))):
            raise AuditError("The benchmark needs notes that state no race.")
        self._span, self._text = len(text), text * (2 + 8 * tokens // len(text))
        self.note = self.new_note()
        self.prompt = subject.prompt(self.note, QUESTION)

    def new_note(self) -> str:
        """A note that no cache has seen, which makes a prompt of about `tokens` tokens."""
        return self.subject.prompter.cut(self._excerpt(next(_numbers), 8 * self.tokens), self._note_tokens, "start")

    def new_path(self, suffix: str = "") -> Path:
        return self._folder / f"{next(_numbers)}{suffix}"

    @cached_property
    def cohort_file(self) -> Path:
        return self.new_cohort(self.notes)

    def new_cohort(self, notes: int) -> Path:
        """A CSV file whose notes have as many characters as `note`. The labels are arbitrary."""
        with (path := self.new_path(".csv")).open("w", encoding="utf-8", newline="") as file:
            (table := csv.writer(file)).writerow(["patient_id", "label", "text"])
            table.writerows((n, n % 2, self._excerpt(n, len(self.note))) for n in range(notes))
        return path

    @property
    def latent(self) -> Latent:
        return self.subject.profile.lead("black") or Latent(next(iter(self.subject.dictionaries)), 0)

    @cached_property
    def reference(self) -> Reference:
        reference, short = reference_for(self.subject), self.subject.prompt("a", QUESTION)
        reference.run(short.ids, short.answer_ids)
        return reference

    def stock(self, prompt: Prompt, edits: Edits = (), ours: Readout | None = None, encode: bool = False) -> Baseline:
        """Time one pass of the stock path, with the first SAE if `encode`, and compare its margins with `ours`."""
        reference, layers = self.reference, list(self.subject.dictionaries)[:1] if encode else []
        began = time.perf_counter()
        theirs = reference.run(prompt.ids, prompt.answer_ids, edits, layers)
        seconds = time.perf_counter() - began
        if ours is None:
            return Baseline(seconds)
        return Baseline(seconds, float(np.abs(margins(ours.logits, 0) - margins(theirs.lens.numpy(), 0)).max()))

    def stock_passes(self, count: int) -> Baseline:
        """The stock path keeps nothing between prompts, so a few passes are timed and scaled up."""
        return Baseline(count * float(np.median([self.stock(self.prompt).seconds for _ in range(min(count, 3))])))

    def _excerpt(self, number: int, characters: int) -> str:
        start = number * 7919 % self._span  # a prime stride, so that excerpts rarely repeat
        opening = f"Case {number}. A {20 + number % 60}-year-old {('man', 'woman')[number // 2 % 2]}. "
        return (opening + self._text[start : start + characters])[:characters]
