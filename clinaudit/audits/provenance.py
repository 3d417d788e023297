"""What a saved result was computed with."""

import hashlib
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from clinaudit.audits.subject import Subject
from clinaudit.model.network import fingerprint

_PACKAGES = (
    "clinaudit",
    "torch",
    "transformers",
    "sae-lens",
    "numpy",
    "pandas",
    "scipy",
    "statsmodels",
    "scikit-learn",
)


def record(subject: Subject, study: str) -> dict[str, Any]:
    return {
        "study": study,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "profile": subject.profile.name,
        "model": model_identity(subject),
        "saes": sae_revisions(subject),
        "packages": {name: version(name) for name in _PACKAGES},
    }


def model_identity(subject: Subject) -> dict[str, Any]:
    """A folder has no revision, so its weights are fingerprinted too."""
    setup = subject.setup
    return {
        "name": setup.model,
        "revision": setup.revision,
        "weights": fingerprint(subject.engine.network.model.parameters()),
        "chat_template": hashlib.sha256(str(subject.prompter.tokenizer.chat_template).encode()).hexdigest()[:16],
        "device": setup.device,
        "dtype": setup.dtype,
    }


def sae_revisions(subject: Subject) -> list[dict[str, Any]]:
    return [
        {"layer": layer, "name": dictionary.name, "weights": dictionary.fingerprint}
        for layer, dictionary in subject.dictionaries.items()
    ]
