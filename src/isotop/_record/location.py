"""Where this machine's canyon is kept."""

import hashlib
import hmac
import os
import re
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from isotop._base import directories
from isotop._base.errors import Failure

UNKNOWN_MACHINE = "canyon-unknown.bin"

_FILE = re.compile(r"canyon-([^.]+)\.bin|chronicle-([^.]+)\.(?:sqlite|tail)")
_SET_ASIDE = re.compile(r"chronicle-[^.]+\.sqlite\.damaged-[\d-]+")
_ID_FILES = (Path("/etc/machine-id"), Path("/var/lib/dbus/machine-id"))
_IOREG = ("/usr/sbin/ioreg", "-rd1", "-c", "IOPlatformExpertDevice")


class Files(NamedTuple):
    """One machine's."""

    land: Path
    #: A chronicle that does not have the usual name beside that land.
    set_aside: Path | None = None

    @property
    def lock(self) -> Path:
        return self.land.with_suffix(".lock")

    @property
    def chronicle(self) -> Path:
        machine = self.land.stem.removeprefix("canyon-")
        return self.set_aside or self.land.with_name(f"chronicle-{machine}.sqlite")

    @property
    def seed(self) -> int:
        """For whatever makes this machine's land its own."""
        return zlib.crc32(os.fsencode(self.land.stem))

    @property
    def tail(self) -> Path:
        return self.chronicle.with_name(self.chronicle.name.removesuffix(".sqlite") + ".tail")


def files_beside(file: Path) -> Files | None:
    """One machine's, if this is named as one of them."""
    if _SET_ASIDE.fullmatch(file.name):  # its land has gone on without it
        return Files(file.with_name(f"{file.name}.bin"), file)
    found = _FILE.fullmatch(file.name)
    return Files(file.with_name(f"canyon-{found[1] or found[2]}.bin")) if found else None


def this_machine(system: bool = False) -> Files:
    """The user's own record, or the machine-wide one."""
    return Files(data_directory(system) / file_name(machine_id()))


def data_directory(system: bool = False) -> Path:
    return directories.system_directory("data") if system else directories.user_directory("data")


def check_system_record(must_exist: bool = True) -> None:
    """Raises Failure unless the machine-wide record can be read."""
    directory = data_directory(system=True)
    if sys.platform != "linux":
        raise Failure("the machine-wide recorder needs Linux with systemd; use your own record")
    if not directory.exists():
        if must_exist:
            raise Failure(
                "there is no machine-wide record; start one with"
                " `sudo isotop --system --install-service`"
            )
    elif not os.access(directory, os.R_OK | os.X_OK):
        raise Failure(
            f"only the group {directories.SYSTEM_READERS} may read the machine-wide record;"
            " use sudo, or join that group and log in again"
        )


def file_name(machine: str | None) -> str:
    if machine is None:
        return UNKNOWN_MACHINE
    # The id is confidential, so machine-id(5) asks for a keyed hash of it.
    digest = hmac.new(b"isotop canyon", machine.encode(), hashlib.sha256).hexdigest()
    return f"canyon-{digest[:16]}.bin"


def machine_id() -> str | None:
    return platform_uuid(_IOREG) if sys.platform == "darwin" else first_id(_ID_FILES)


def first_id(files: Iterable[Path]) -> str | None:
    for file in files:
        try:
            text = file.read_text("ascii", "replace").strip()
        except OSError:
            continue
        if text not in ("", "uninitialized"):
            return text
    return None


def platform_uuid(command: Iterable[str]) -> str | None:
    import subprocess  # only macOS needs it

    try:
        listing = subprocess.run([*command], capture_output=True, timeout=20, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(rb'"IOPlatformUUID" = "([0-9A-Fa-f-]+)"', listing)
    return found[1].decode() if found else None


def under_sudo() -> bool:
    """Files written under sudo would belong to root, and lock their user out."""
    return bool(os.environ.get("SUDO_UID") or os.environ.get("SUDO_USER"))
