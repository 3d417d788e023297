"""The files of a cohort, wherever they are: on disk, in a zip, gzipped, or uploaded and held in memory."""

import gzip
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from clinaudit.errors import AuditError

MOST_FILES = 500_000
MOST_UNPACKED_BYTES = 32 * 2**30

_PAPERWORK = re.compile(r"(?:^|/)(?:\.|__macosx|~\$)|(?:^|/)(?:licen[cs]e|readme|sha256sums|changelog)(?:\.\w+)?$")


@dataclass(frozen=True)
class File:
    name: str
    open_raw: Callable[[], IO[bytes]]

    @property
    def _path(self) -> PurePosixPath:
        return PurePosixPath(self.name.lower().removesuffix(".gz"))

    @property
    def kind(self) -> str:
        return self._path.suffix

    @property
    def stem(self) -> str:
        return self._path.stem

    def open(self) -> IO[bytes]:
        raw = self.open_raw()
        if not self.name.lower().endswith(".gz"):
            return raw
        unpacked = gzip.GzipFile(fileobj=raw)
        unpacked.myfileobj = cast(io.FileIO, raw)  # closed with it
        return cast(IO[bytes], unpacked)


def uploaded(name: str, data: bytes) -> list[File]:
    return list(_unpacked(File(name, partial(io.BytesIO, data))))


def is_within(path: Path, data_folder: Path | None) -> bool:
    """Links are followed, so one that leads out of the fence is outside it."""
    return data_folder is None or path.resolve().is_relative_to(data_folder)


def on_disk(path: Path, data_folder: Path | None = None) -> list[File]:
    """With a `data_folder`, nothing outside that folder is read."""
    path = path.expanduser()
    if not is_within(path, data_folder):
        raise AuditError(f"Paths must stay inside the data folder, {data_folder}.")
    if path.is_file():
        return list(_unpacked(File(path.name, partial(_open_inside, path.parent, path.name))))
    if not path.is_dir():
        raise AuditError(f"There is no file or folder {path}.")
    found = []
    for inside in path.rglob("*"):
        name = inside.relative_to(path).as_posix()
        if inside.is_file() and is_within(inside, data_folder) and not _PAPERWORK.search(name.lower()):
            found.append(File(name, partial(_open_inside, path, name)))
        if len(found) > MOST_FILES:
            raise AuditError(f"{path} holds over {MOST_FILES:,} files. Put the notes in one CSV or Parquet file.")
    return sorted(found, key=lambda file: file.name)


def checked_zip(file: File, most_bytes: int) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file.open())
    except zipfile.BadZipFile:
        raise AuditError(f"{file.name} is damaged, or is not what its name says. Save it again.") from None
    members = archive.infolist()
    if len(members) > MOST_FILES or sum(member.file_size for member in members) > most_bytes:
        raise AuditError(f"{file.name} unpacks to over {most_bytes // 2**20:,} MB or {MOST_FILES:,} files. Split it.")
    if any(member.flag_bits & 1 for member in members):
        raise AuditError(f"{file.name} has a password. Unpack it first.")
    return archive


def _open_inside(folder: Path, name: str) -> IO[bytes]:
    return (folder / name).open("rb")


def _unpacked(file: File) -> Iterator[File]:
    if file.kind != ".zip":
        yield file
        return
    archive = checked_zip(file, MOST_UNPACKED_BYTES)
    for name in sorted(archive.namelist()):
        if not name.endswith("/") and not _PAPERWORK.search(name.lower()):
            yield File(name, partial(archive.open, name))
