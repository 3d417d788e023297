"""Small records on disk, as JSON that appears whole or not at all."""

import re
import secrets
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from clinaudit.errors import AuditError


def read_record[T](path: Path, kind: type[T], what: str) -> T:
    try:
        return TypeAdapter(kind).validate_json(path.expanduser().read_bytes())
    except OSError, ValidationError:
        raise AuditError(f"{path} is no {what} that this version of clinaudit can read.") from None


def write_record(path: Path, record: Any) -> None:
    write_whole(path, TypeAdapter(type(record)).dump_json(record, indent=1) + b"\n")


def private_folder(folder: Path) -> Path:
    """Make a folder for work on notes, or take an existing one, so that only its owner can read it."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder


def write_whole(path: Path, content: bytes) -> None:
    """Only its owner can read it, since it may be derived from notes."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}.partial")
    partial.touch(mode=0o600)
    partial.write_bytes(content)
    partial.replace(path)


def named_file(folder: Path, name: str, suffix: str) -> Path:
    if not re.fullmatch(r"\w[\w -]{0,59}", name.strip()):
        raise AuditError("A name has up to 60 letters, digits, spaces and hyphens.")
    if (path := folder / f"{name.strip()}{suffix}").exists():
        raise AuditError(f"The name {name.strip()} is taken. Pick another, or delete {path}.")
    return path
