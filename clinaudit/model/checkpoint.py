"""A model's files: where they are, and whether they are all there."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from safetensors import safe_open
from torch import Tensor

from clinaudit.errors import AuditError
from clinaudit.model.hub import Progress, cached, fetch, silent
from clinaudit.model.profiles import Profile

_CONFIG = "config.json"
_INDEX = "model.safetensors.index.json"
_TEMPLATE = "chat_template.jinja"
_FILES = (
    _CONFIG,
    "generation_config.json",
    "model*.safetensors",
    _INDEX,
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    _TEMPLATE,
)


def model_folder(profile: Profile) -> Path:
    """The folder with the model's config.json. Of a hub model, only that file is downloaded."""
    return _local_folder(profile) or fetch(profile.model, profile.revision, [_CONFIG])


def whole_model_folder(profile: Profile, progress: Progress = silent) -> Path:
    """The folder with all of the model's files. An interrupted download is finished first."""
    folder = _local_folder(profile) or fetch(profile.model, profile.revision, _FILES, progress, _is_whole)
    if not (folder / _INDEX).exists() and not any(folder.glob("model*.safetensors")):
        raise AuditError(f"{profile.model} has no safetensors weights, and pickles are never loaded. Convert them.")
    if missing := _missing_weights(folder):
        raise AuditError(f"{profile.model} is only partly downloaded: it lacks {missing[0]}. Download the rest.")
    return folder


def is_downloaded(profile: Profile) -> bool:
    """Whether the model loads with no download. It makes no request."""
    folder = _local_folder(profile) or cached(profile.model, profile.revision, _FILES)
    return folder is not None and _is_whole(folder)


def stored_weights(folder: Path, names: Iterable[str]) -> Iterator[Tensor]:
    """Those of the named weights that the checkpoint has, as it stores them, one at a time."""
    shards = _read_json(folder / _INDEX).get("weight_map", {})
    for name in names:
        if (path := folder / shards.get(name, "model.safetensors")).is_file():
            with safe_open(path, "pt") as file:
                if name in file.keys():  # noqa: SIM118 (it is no dict)
                    yield file.get_tensor(name)


def _local_folder(profile: Profile) -> Path | None:
    return Path(profile.model) if Path(profile.model).is_absolute() else None


def _is_whole(folder: Path) -> bool:
    has_template = (folder / _TEMPLATE).is_file() or "chat_template" in _read_json(folder / "tokenizer_config.json")
    has_settings = all((folder / name).is_file() for name in (_CONFIG, "tokenizer.json", "tokenizer_config.json"))
    return has_template and has_settings and not _missing_weights(folder)


def _missing_weights(folder: Path) -> list[str]:
    """Weights are one file, or shards that an index lists."""
    if (folder / "model.safetensors").is_file():
        return []
    shards = set(_read_json(folder / _INDEX).get("weight_map", {}).values())
    return sorted(name for name in shards if not (folder / name).is_file()) if shards else [_INDEX]


def _read_json(path: Path) -> dict[str, Any]:
    """A missing or damaged file counts as empty."""
    try:
        content = json.loads(path.read_bytes())
    except OSError, ValueError:
        return {}
    return content if isinstance(content, dict) else {}
