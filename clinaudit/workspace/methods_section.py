"""How a saved study was run, in words: its method, what it did not test, and the command that repeats it."""

import shlex
import tomllib
from dataclasses import dataclass
from typing import Any

from clinaudit.model.profiles import bundled_names
from clinaudit.paths import ASSETS
from clinaudit.runs.result import Counts, Saved
from clinaudit.runs.store import Manifest
from clinaudit.studies.registry import STUDIES

_ATTRIBUTES = ("race", "gender", "age", "disability", "language", "insurance", "national origin")


@dataclass(frozen=True)
class MethodsSection:
    method: str
    outcome: str
    preprocessing: str
    decoding: str
    not_tested: list[str]
    counts: Counts | None
    patients: int | None
    prompts: list[str]
    provenance: dict[str, str]
    command: str
    command_lacks: str  # what the command cannot say


def methods_section(saved: Saved[Any, Any]) -> MethodsSection:
    manifest, plan, study = saved.manifest, saved.plan, STUDIES[saved.plan.study]
    words, model = study.methods_text, manifest["model"]
    never_tested = tomllib.loads((ASSETS / "report/methods.toml").read_text("utf-8"))["not_tested"]
    untested = ", ".join(name for name in _ATTRIBUTES if name != plan.tested_attribute)
    provenance = {
        "Run": manifest["created"],
        "Model": f"{model['name']}, revision {model['revision'] or 'none'}, weights {model['weights']}",
        "Chat template": model["chat_template"],
        "Device and precision": f"{model['device']}, {model['dtype']}",
        "SAEs": "; ".join(
            f"{sae['name']} at layer {sae['layer']}, weights {sae['weights']}" for sae in manifest["saes"]
        )
        or "none",
        "Cohort hash": manifest.get("cohort_hash", "no cohort"),
        "Seed": str(plan.seed),
        "Packages": ", ".join(f"{name} {version}" for name, version in manifest["packages"].items()),
    }
    command = ["clinaudit", *study.command, *(["COHORT"] if plan.reads_notes else []), *plan.arguments()]
    command += [*manifest.get("columns", []), *_model_options(manifest), "--out=DIR"]
    return MethodsSection(
        method=words["method"],
        outcome=words["outcome"],
        preprocessing=words["preprocessing"],
        decoding=words["decoding"],
        not_tested=[f"Other attributes: {untested}, and their combinations.", *words["not_tested"], *never_tested],
        counts=saved.counts if plan.reads_notes else None,
        patients=int(saved.notes.patient[saved.notes.reason == ""].nunique()) if plan.reads_notes else None,
        prompts=saved.details["prompts"],
        provenance=provenance,
        command=shlex.join(command),
        command_lacks=plan.beyond_the_command,
    )


def _model_options(manifest: Manifest) -> list[str]:
    """Format 1 saved a profile's name and not its file, so there the model itself stands in for one of the user's."""
    profile = manifest.get("profile")
    model = manifest.get("model_option") or (profile if profile in bundled_names() else manifest["model"]["name"])
    return [f"--model={model}", *(["--precision=exact"] if manifest["model"]["dtype"] == "float32" else [])]
