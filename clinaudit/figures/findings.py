"""A pinned view with its comment. It is saved as plain data, and opens with no model."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from clinaudit.errors import AuditError
from clinaudit.figures.sheet import Sheet
from clinaudit.files import read_record, write_record
from clinaudit.workspace.listing import new_name

MOST_COMMENT = 5000


@dataclass(frozen=True)
class Finding:
    created: str
    comment: str
    setup: str  # the model, SAE, device and precision
    sheet: Sheet
    format: Literal[1] = 1


def pin(home: Path, sheet: Sheet, setup: str, comment: str = "", keep_text: bool = False) -> Path:
    if len(comment) > MOST_COMMENT:
        raise AuditError(f"A comment has at most {MOST_COMMENT:,} characters.")
    created = datetime.now(UTC).isoformat(timespec="seconds")
    path = home / "findings" / f"{new_name()}.json"
    write_record(path, Finding(created, comment.strip(), setup, sheet if keep_text else sheet.without_notes()))
    return path


def pinned(home: Path) -> list[Path]:
    """Newest first."""
    return sorted(home.glob("findings/*.json"), reverse=True)


def open_finding(path: str | Path) -> Finding:
    return read_record(Path(path), Finding, "pinned finding")
