"""Downloads from the model hub."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError
from tqdm import tqdm

from clinaudit.errors import AuditError

# What is being done, and the share of it that is done where that is known.
Progress = Callable[[str, float | None], None]


def silent(message: str, share: float | None) -> None:
    """Reports no progress. The terminal still shows the hub's download bars."""


def cached(repo: str, revision: str | None, files: Sequence[str]) -> Path | None:
    """The folder of an earlier download, which may have been interrupted. It makes no request."""
    try:
        return Path(snapshot_download(repo, revision=revision, allow_patterns=list(files), local_files_only=True))
    except OSError, ValueError:
        return None


def fetch(
    repo: str,
    revision: str | None,
    files: Sequence[str],
    progress: Progress = silent,
    is_whole: Callable[[Path], bool] | None = None,
) -> Path:
    """The folder that holds `files` of a hub repository. Nothing is requested where a cached copy is whole.

    A copy is whole if `is_whole` says so or, without that, if it has every one of `files`.
    """
    folder = cached(repo, revision, files)
    if folder and (is_whole(folder) if is_whole else all((folder / name).is_file() for name in files)):
        return folder

    class Bar(tqdm):
        def update(self, n: float | None = 1) -> Any:
            shown = super().update(n)
            if self.unit == "B" and self.total and not self.disable:
                size = f"{self.n / 1e9:.2f} of {self.total / 1e9:.2f} GB"
                progress(f"Downloading {repo}: {size}", min(1.0, self.n / self.total))
            return shown

    try:
        return Path(snapshot_download(repo, revision=revision, allow_patterns=list(files), tqdm_class=Bar))
    except GatedRepoError:
        raise AuditError(
            f"{repo} is gated. Accept its licence at https://huggingface.co/{repo}, "
            "run `hf auth login`, and start again."
        ) from None
    except RepositoryNotFoundError, RevisionNotFoundError:
        raise AuditError(
            f"The hub has no {repo}{f' at revision {revision}' if revision else ''} that you can read. "
            "Check the name; for a private or gated model, run `hf auth login`."
        ) from None
    except Exception as error:  # the hub client raises its transport's errors as well as its own
        raise AuditError(
            f"{repo} could not be downloaded ({type(error).__name__}). Check the name, the connection to "
            "huggingface.co and the free disk space, then try again; finished files are kept."
        ) from error
