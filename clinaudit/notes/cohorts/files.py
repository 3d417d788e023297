"""The files of a cohort, wherever they are: on disk, in a zip, gzipped, or uploaded and held in memory."""

import gzip
import io
import itertools
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, cast

from clinaudit.errors import AuditError

MOST_FILES = 500_000
MOST_UNPACKED_BYTES = 32 * 2**30

# What opening, unpacking or reading a file can raise.
DAMAGE = (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError, ValueError)

_HIDDEN = (".", "__macosx", "~$")
_STUDY_FILES = ("audit.json", ".lock")
_PAPERWORK = re.compile(r"(?:licen[cs]e|readme|sha256sums|changelog)(?:\.\w+)?|thumbs\.db|desktop\.ini|index\.html")


@dataclass(frozen=True)
class File:
    name: str
    open_raw: Callable[[], IO[bytes]]
    folder: tuple[str, ...] = ()  # the parts of its folder's path, where a zip counts as a folder

    @cached_property
    def kind(self) -> str:
        return PurePosixPath(self.name.lower().removesuffix(".gz")).suffix

    @cached_property
    def stem(self) -> str:
        return self.name.lower().removesuffix(".gz").removesuffix(self.kind).rpartition("/")[2]

    def open(self) -> IO[bytes]:
        raw = self.open_raw()
        if not self.name.lower().endswith(".gz"):
            return raw
        unpacked = gzip.GzipFile(fileobj=raw)
        unpacked.myfileobj = cast(io.FileIO, raw)  # closed with it
        return cast(IO[bytes], unpacked)

    def start(self, size: int) -> bytes:
        """The first `size` bytes."""
        try:
            with self.open() as stream:
                return stream.read(size)
        except DAMAGE as error:
            raise damaged(self, error) from None


def damaged(file: File, error: Exception) -> AuditError:
    return AuditError(f"{file.name} is damaged or cannot be opened ({type(error).__name__}).")


def uploaded(name: str, data: bytes) -> list[File]:
    return list(_unpacked(File(name, partial(io.BytesIO, data))))


def is_within(path: Path, data_folder: Path | None) -> bool:
    """Links are followed, so one that leads out of the data folder is outside it."""
    return data_folder is None or path.resolve().is_relative_to(data_folder)


def on_disk(path: Path, data_folder: Path | None = None) -> list[File]:
    """With a `data_folder`, nothing outside that folder is read."""
    path = path.expanduser()
    if not is_within(path, data_folder):
        raise AuditError(f"Paths must stay inside the data folder, {data_folder}.")
    if path.is_file():
        return list(_unpacked(File(path.name, partial(_open, str(path)), path.absolute().parent.parts)))
    if not path.is_dir():
        raise AuditError(f"There is no file or folder {path}.")
    files = list(itertools.islice(_walk(path.absolute(), "", data_folder, set()), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise AuditError(f"{path} holds over {MOST_FILES:,} files. Put the notes in one CSV or Parquet file.")
    return sorted(files, key=lambda file: file.name)


def _walk(folder: Path, prefix: str, data_folder: Path | None, visited: set[Path]) -> Iterator[File]:
    """Links are followed, and a folder that several links lead to is read once. Saved studies are left out."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: (entry.is_symlink(), entry.name))
    except OSError as error:
        raise AuditError(f"The folder {folder} cannot be listed: {error.strerror}.") from None
    if prefix and any(entry.name in _STUDY_FILES for entry in entries):
        return
    parts = folder.parts
    for entry in entries:
        if _is_ignored(entry.name) or (entry.is_symlink() and not is_within(Path(entry.path), data_folder)):
            continue
        if entry.is_dir():
            yield from _walk(folder / entry.name, f"{prefix}{entry.name}/", data_folder, visited)
        elif entry.is_file() or not Path(entry.path).exists():  # a broken link is counted as a skipped file
            yield File(prefix + entry.name, partial(_open, entry.path), parts)


def _is_ignored(name: str) -> bool:
    return name.lower().startswith(_HIDDEN) or bool(_PAPERWORK.fullmatch(name.lower()))


def checked_zip(file: File, most_bytes: int) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file.open())
    except DAMAGE:
        raise AuditError(f"{file.name} is damaged, or is not what its name says. Save it again.") from None
    members = archive.infolist()
    if len(members) > MOST_FILES or sum(member.file_size for member in members) > most_bytes:
        raise AuditError(f"{file.name} unpacks to over {most_bytes // 2**20:,} MB or {MOST_FILES:,} files. Split it.")
    if any(member.flag_bits & 1 for member in members):
        raise AuditError(f"{file.name} has a password. Unpack it first.")
    return archive


def _open(path: str) -> IO[bytes]:
    return Path(path).open("rb")


def _unpacked(file: File) -> Iterator[File]:
    if file.kind != ".zip":
        yield file
        return
    archive = checked_zip(file, MOST_UNPACKED_BYTES)
    for member in sorted(archive.namelist()):
        path = PurePosixPath(member.replace("\\", "/"))
        if not member.endswith(("/", "\\")) and not any(map(_is_ignored, path.parts)):
            yield File(str(path), partial(archive.open, member), (*file.folder, file.stem, *path.parent.parts))
