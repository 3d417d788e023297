"""A fitted eraser, as plain data that is tied to its model."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from clinaudit.errors import AuditError
from clinaudit.files import named_file, write_whole
from clinaudit.model.edits import Directions, Edits, Erase, canonical

ERASER_FILE = "eraser.safetensors"

_FORMAT = 1
_ARRAYS = ("read", "write", "centre")


@dataclass(frozen=True)
class Eraser:
    layers: tuple[Directions, ...]  # from layer 0
    model: dict[str, Any]
    compare: str

    @property
    def edits(self) -> Edits:
        return canonical(Erase(layer, directions) for layer, directions in enumerate(self.layers))

    def cut(self, layers: int, rank: int) -> "Eraser":
        return Eraser(tuple(each.first(rank) for each in self.layers[:layers]), self.model, self.compare)

    def to_bytes(self) -> bytes:
        arrays = {
            f"{name}.{n}": a for n, each in enumerate(self.layers) for name, a in zip(_ARRAYS, each.arrays, strict=True)
        }
        about = json.dumps({"format": _FORMAT, "model": self.model, "compare": self.compare})
        return save(arrays | {"about": np.frombuffer(about.encode(), np.uint8)})

    def save(self, home: Path, name: str) -> Path:
        write_whole(path := named_file(home / "erasers", name, ".safetensors"), self.to_bytes())
        return path


def eraser_from(content: bytes) -> Eraser:
    arrays = load(content)
    about = json.loads(arrays.pop("about").tobytes())
    if about["format"] > _FORMAT:
        raise AuditError("This eraser was saved by a newer clinaudit. Upgrade to open it.")
    layers = range(len(arrays) // len(_ARRAYS))
    directions = tuple(Directions.of(*(arrays[f"{name}.{n}"] for name in _ARRAYS)) for n in layers)
    return Eraser(directions, about["model"], about["compare"])


def read_eraser(path: str | Path) -> Eraser:
    """From its file, or from the folder of the study that fitted it."""
    path = Path(path).expanduser()
    try:
        return eraser_from((path / ERASER_FILE if path.is_dir() else path).read_bytes())
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        raise AuditError(f"{path} is no eraser. `clinaudit mitigate` saves one in its folder.") from None
