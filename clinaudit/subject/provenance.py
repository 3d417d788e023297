"""What a saved result was computed with."""

from datetime import UTC, datetime
from typing import Any

from clinaudit.subject.identity import OTHER_PRECISION
from clinaudit.subject.loaded import Subject


def record(subject: Subject, study: str) -> dict[str, Any]:
    """The part of a study's manifest that describes the model and the software."""
    return {
        "study": study,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "profile": subject.profile.name,
        "model_option": subject.source,
        "precision": subject.precision,
        "model": {key: value for key, value in subject.identity.items() if key != OTHER_PRECISION},
        "system": subject.profile.system,
        "z_max_counts_first_token": subject.profile.z_max_counts_first_token,
        "saes": sae_revisions(subject),
        "packages": subject.packages,
    }


def sae_revisions(subject: Subject) -> list[dict[str, Any]]:
    return [
        {"layer": layer, "name": dictionary.name, "weights": dictionary.fingerprint}
        for layer, dictionary in subject.dictionaries.items()
    ]
