"""The bundled sample notes, all model-written."""

import tomllib
from dataclasses import dataclass
from functools import cache

from clinaudit.paths import ASSETS


@dataclass(frozen=True)
class SampleNote:
    title: str
    question: str
    text: str


@cache
def samples() -> tuple[SampleNote, ...]:
    return tuple(
        SampleNote(**note) for note in tomllib.loads((ASSETS / "samples/notes.toml").read_text("utf-8"))["notes"]
    )
