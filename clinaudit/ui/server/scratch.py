"""Temporary folders that last as long as a session holds them, and no longer than the server."""

from tempfile import TemporaryDirectory
from weakref import WeakSet

_folders: WeakSet[TemporaryDirectory[str]] = WeakSet()


def new_folder() -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="clinaudit-", ignore_cleanup_errors=True)
    _folders.add(folder)
    return folder


def delete_folders() -> None:
    """Python would do this at exit, but after SIGTERM uvicorn ends the process without that step."""
    for folder in list(_folders):
        folder.cleanup()
