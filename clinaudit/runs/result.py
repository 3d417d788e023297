"""A saved study, opened with no model and no cohort."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import pandas as pd

from clinaudit.errors import AuditError
from clinaudit.files import read_record, write_record
from clinaudit.runs.plan import BasePlan
from clinaudit.runs.sampling import reasons
from clinaudit.runs.store import Manifest, Store

RESULT = "result.json"


@dataclass(frozen=True)
class Counts:
    rows: int
    used: dict[str, int]  # notes by part, such as tuning and test
    skipped: dict[str, int]


class Saved[P: BasePlan, R]:
    plan_type: ClassVar[type[BasePlan]]
    result_type: ClassVar[type]

    def __init__(self, store: Store):
        self.store, manifest = store, store.manifest()
        if manifest.get("study") != self.plan_type.study:
            raise AuditError(f"{store.folder} holds a {manifest.get('study')} study, not a {self.plan_type.study} one.")
        self.manifest = self.upgraded(manifest)
        self.plan: P = self.plan_type(**self.manifest["plan"])  # type: ignore[assignment]
        self.details: dict[str, Any] = self.manifest["details"]

    @classmethod
    def upgraded(cls, manifest: Manifest) -> Manifest:
        """A manifest of any format as this release would write it: settings that it lacks get their defaults."""
        return manifest | {"plan": cls.plan_type(**manifest["plan"]).model_dump(mode="json")}

    @classmethod
    def comparable(cls, plan: P, manifest: Manifest) -> Manifest:
        """The parts of a saved manifest that a run of `plan` must share to count as the same run."""
        return cls.upgraded(manifest)

    @cached_property
    def notes(self) -> pd.DataFrame:
        return self.store.table("notes").set_index("row")

    @cached_property
    def rows(self) -> pd.DataFrame:
        rows = self.store.rows()
        return rows.assign(patient=rows.row.map(self.notes.patient)) if "row" in rows else rows

    @property
    def counts(self) -> Counts:
        used = self.notes[self.notes.reason == ""]
        parts = (
            sorted(used.part.value_counts().items(), key=lambda pair: pair[0] == "test")
            if "part" in used
            else [("all", len(used))]
        )
        return Counts(len(self.notes), {str(part): int(count) for part, count in parts}, reasons(self.notes))

    def summary(self) -> R:
        """A result stands as it was given, whatever later releases would compute."""
        if not self.store.finished:
            raise AuditError(f"The study in {self.store.folder} is not finished. Run it again to resume.")
        try:
            return read_record(self.store.folder / RESULT, self.result_type, "result")
        except AuditError:  # it is missing or damaged, and the rows hold all that it did
            return self.summarise()

    def methods_text(self, usual: dict[str, Any]) -> dict[str, Any]:
        """The study's methods.toml, made true of this run."""
        return usual

    def export(self) -> None:
        write_record(self.store.folder / RESULT, self.summary())

    def summarise(self) -> R:
        raise NotImplementedError
