"""What a saved result was computed with."""

import hashlib
from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import torch

from clinaudit.audits.subject import Subject

_PACKAGES = ("clinaudit", "torch", "transformers", "sae-lens", "numpy", "pandas", "scipy", "statsmodels")
_VALUES_PER_TENSOR = 4096


def package_versions() -> dict[str, str]:
    return {name: version(name) for name in _PACKAGES}


def model_identity(subject: Subject) -> dict[str, Any]:
    """A folder has no revision, so its weights are fingerprinted too."""
    setup = subject.setup
    return {
        "name": setup.model,
        "revision": setup.revision,
        "weights": _fingerprint(subject.engine.network.model.parameters()),
        "chat_template": hashlib.sha256(str(subject.prompter.tokenizer.chat_template).encode()).hexdigest()[:16],
        "device": setup.device,
        "dtype": setup.dtype,
    }


def sae_revisions(subject: Subject) -> list[dict[str, Any]]:
    return [
        {"layer": layer, "name": dictionary.name, "weights": _fingerprint(dictionary.sae.parameters())}
        for layer, dictionary in subject.dictionaries.items()
    ]


def _fingerprint(tensors: Iterable[torch.Tensor]) -> str:
    """A hash of evenly spaced values of every tensor. Any retraining changes it, and it takes milliseconds."""
    digest = hashlib.sha256()
    for tensor in tensors:
        flat = tensor.detach().flatten()
        digest.update(flat[:: len(flat) // _VALUES_PER_TENSOR + 1].float().cpu().numpy().tobytes())
    return digest.hexdigest()[:16]
