"""The user's own directories, and the machine's."""

import os
from pathlib import Path

SYSTEM_HOMES = {"data": Path("/var/lib"), "config": Path("/etc"), "cache": Path("/var/cache")}
#: The group that may read the system's logs, and so the machine-wide record.
SYSTEM_READERS = "systemd-journal"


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


def system_directory(kind: str) -> Path:
    """The same, for the machine-wide recorder."""
    return SYSTEM_HOMES[kind] / "isotop"
