"""The user's own directories."""

import os
from pathlib import Path


def xdg_home(kind: str) -> Path | None:
    """$XDG_<KIND>_HOME. The specification says to ignore a relative one, such as a quoted ~."""
    home = Path(os.environ.get(f"XDG_{kind.upper()}_HOME", ""))
    return home if home.is_absolute() else None


def user_directory(kind: str) -> Path:
    """isotop's directory for "data", "config" or "cache"."""
    if home := xdg_home(kind):
        return home / "isotop"
    import platformdirs

    return getattr(platformdirs, f"user_{kind}_path")("isotop")
