"""Where things are. The pages and assets are inside the package in a wheel, and beside it in a checkout."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

ROOT = _PACKAGE / "_root" if (_PACKAGE / "_root").is_dir() else _PACKAGE.parent
ASSETS = ROOT / "assets"


def home() -> Path:
    """Where a user's saved work is."""
    return Path(os.environ.get("CLINAUDIT_HOME") or "~/.clinaudit").expanduser()
